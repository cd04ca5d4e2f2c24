/* Gives pages of their own to the wake flag (base/wake_flag.h), which may be replaced by shared
 * ones, and to PER_PROCESS and PER_IMAGE variables (base/base.h), which the kernel zeroes at a fork.
 */
SECTIONS
{
    .image (NOLOAD) : ALIGN(CONSTANT(MAXPAGESIZE))
    {
        *(.bss.wake_flag)
        . = ALIGN(CONSTANT(MAXPAGESIZE));
        HIDDEN(process_state_start = .);
        *(.bss.process)
        HIDDEN(image_state_start = .);
        *(.bss.image)
        . = ALIGN(CONSTANT(MAXPAGESIZE));
        HIDDEN(image_state_end = .);
    }
}
INSERT BEFORE .bss;
