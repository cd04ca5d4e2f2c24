/* Gives PER_IMAGE variables (base/base.h) pages of their own, for the kernel to zero at a fork. */
SECTIONS
{
    .image (NOLOAD) : ALIGN(CONSTANT(MAXPAGESIZE))
    {
        HIDDEN(image_state_start = .);
        *(.bss.image)
        . = ALIGN(CONSTANT(MAXPAGESIZE));
        HIDDEN(image_state_end = .);
    }
}
INSERT BEFORE .bss;
