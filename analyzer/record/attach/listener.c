#include "record/attach/listener.h"

#include "attach_protocol.h"
#include "base/format.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BACKLOG = 64 };

static int new_socket(void) {
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

/* A socket stays in the network namespace where it was made. So a child, which shares seep's
 * descriptors, goes there and makes one in the place of `listener`. */
static bool move_to_namespace(int listener, int pid) {
    int users = open(text("/proc/%d/ns/user", pid), O_RDONLY | O_CLOEXEC),
        network = open(text("/proc/%d/ns/net", pid), O_RDONLY | O_CLOEXEC), status = -1;
    long child = syscall(SYS_clone, CLONE_FILES, 0, 0, 0, 0);
    if (child == 0) {
        bool is_there = setns(network, CLONE_NEWNET) == 0 ||
                        (setns(users, CLONE_NEWUSER) == 0 && setns(network, CLONE_NEWNET) == 0);
        int made = is_there ? new_socket() : -1;
        _exit(made < 0 || dup3(made, listener, O_CLOEXEC) < 0 || close(made) != 0);
    }
    if (child > 0) waitpid((int)child, &status, __WALL);
    close(users);
    close(network);
    return status == 0;
}

const char *listener_open(Listener *listener, const Target *target) {
    *listener = (Listener){new_socket(), target->pid};
    if (!target_shares(target, "net") && !move_to_namespace(listener->socket, target->pid))
        return "it has a network namespace that seep may not enter; run seep as root on the host, "
               "or in the same namespace";
    bool has_name = getrandom(&listener->address, sizeof listener->address, 0) > 0;
    struct sockaddr_un address = attach_address(listener->address);
    return has_name && bind(listener->socket, (struct sockaddr *)&address, sizeof address) == 0 &&
                   listen(listener->socket, BACKLOG) == 0
               ? NULL
               : text("seep cannot open a socket to it: %s", g_strerror(errno));
}

void listener_close(Listener *listener) {
    if (listener->socket >= 0) close(listener->socket);
    listener->socket = -1;
}

static bool is_ready(int descriptor, double patience) {
    return poll(&(struct pollfd){descriptor, POLLIN}, 1, (int)ceil(fmax(patience, 0) * 1000)) > 0;
}

int listener_accept(const Listener *listener, double patience) {
    double end = seconds_now() + patience;
    do {
        int link = is_ready(listener->socket, end - seconds_now())
                       ? accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC)
                       : -1;
        if (link < 0) continue;
        struct ucred peer = {0};
        getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
        if (peer.pid == listener->pid) return link;
        close(link);
    } while (seconds_now() < end);
    return -1;
}

bool link_send(int link, const void *bytes, size_t size, const int *files, size_t count) {
    g_autofree struct cmsghdr *control = g_malloc0(CMSG_SPACE(count * sizeof *files));
    *control = (struct cmsghdr){CMSG_LEN(count * sizeof *files), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(control), files, count * sizeof *files);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = CMSG_SPACE(count * sizeof *files)};
    return sendmsg(link, &message, MSG_NOSIGNAL) == (ssize_t)size;
}

bool link_receive(int link, void *bytes, size_t size, double patience) {
    return is_ready(link, patience) && recv(link, bytes, size, 0) == (ssize_t)size;
}
