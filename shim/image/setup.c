#include "image/setup.h"

#include "base/sys.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

/* seep answers at once, unless it has been stopped. */
enum { PATIENCE_SECONDS = 2 };

static bool receive(long link, Setup *setup, int files[static SETUP_FILES]) {
    struct timespec left = {PATIENCE_SECONDS};
    while (sys(ppoll, (&(struct pollfd){(int)link, POLLIN}), 1, &left, 0, 0) == -EINTR) continue;
    union {
        struct cmsghdr head;
        char bytes[CMSG_SPACE(SETUP_FILES * sizeof *files)];
    } control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){setup, sizeof *setup},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    long size = sys(recvmsg, link, &message, MSG_CMSG_CLOEXEC);
    if (control.head.cmsg_type == SCM_RIGHTS &&
        control.head.cmsg_len <= CMSG_LEN(SETUP_FILES * sizeof *files))
        memcpy(files, CMSG_DATA(&control.head), control.head.cmsg_len - CMSG_LEN(0));
    return size == sizeof *setup;
}

long setup_receive(const Request *request, Setup *setup, int files[static SETUP_FILES]) {
    for (int i = 0; i < SETUP_FILES; i++) files[i] = -1;
    struct sockaddr_un address = attach_address(request->address);
    long link = sys(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (link >= 0 && sys(connect, link, &address, sizeof address) == 0 &&
        receive(link, setup, files) && setup->secret == request->secret)
        return link;
    for (int i = 0; i < SETUP_FILES; i++) sys(close, files[i]);
    sys(close, link);
    return -1;
}

void setup_answer(long link, int error) {
    sys(sendto, link, &error, sizeof error, MSG_NOSIGNAL, 0, 0);
    sys(close, link);
}

void setup_settings(Setup *setup, char **settings, int most) {
    char *end = setup->settings + sizeof setup->settings - 1;
    *end = setup->path[sizeof setup->path - 1] = 0;
    for (char *at = setup->settings; most-- && at < end && *at; at += strlen(at) + 1)
        *settings++ = at;
}
