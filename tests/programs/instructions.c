/* Prints the size of the instruction that each line of hexadecimal bytes begins with, and where it
 * leads from address 0, if anywhere. */
#include "../../shim/patch/instruction.c" // NOLINT(bugprone-suspicious-include)

#include <stdio.h>
#include <stdlib.h>

int main(void) {
    for (char line[256]; fgets(line, sizeof line, stdin);) {
        uint8_t bytes[32];
        size_t count = 0;
        for (char *at = line; count < sizeof bytes && *at != '\n';)
            bytes[count++] = strtoul(at, &at, 16);
        Instruction found = instruction_at(bytes, bytes + count);
        printf("%d %ld\n", found.size,
               found.target ? (long)(found.target - (uintptr_t)bytes) : -1L);
    }
    return 0;
}
