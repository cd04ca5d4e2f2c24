/* Opens and closes /dev/null, and does nothing else. Usage: reopen COUNT */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **arguments) {
    for (long left = strtol(arguments[count - 1], NULL, 10); left; left--)
        if (close(open("/dev/null", O_RDONLY)) != 0) return 1;
    return 0;
}
