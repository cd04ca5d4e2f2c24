#include "trace/access.h"

#include "base/config.h"
#include "base/sys.h"

#include <fcntl.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <string.h>
#include <sys/stat.h>

#define ACL_NAME "system.posix_acl_access"

enum { MOST_USERS = 32, OTHER_ENTRIES = 4 };

typedef struct posix_acl_xattr_entry Entry;

typedef struct {
    struct posix_acl_xattr_header head;
    Entry entries[MOST_USERS + OTHER_ENTRIES];
} Acl;

static size_t acl_size(size_t entries) { return offsetof(Acl, entries) + entries * sizeof(Entry); }

/* The kernel wants the entries in the order of their tags. */
static void add_user(const char *path, mode_t mode, uid_t user, uint16_t rights) {
    Acl old, new = {{POSIX_ACL_XATTR_VERSION},
                    {{ACL_USER_OBJ, ACL_READ | rights}, {ACL_USER, rights, user}}};
    size_t count = 2;
    long size = sys(getxattr, path, ACL_NAME, &old, sizeof old);
    /* With an ACL, the group's bits are its mask. Any other rights of a group are the user's doing.
     */
    if (mode & S_IRWXG && (size < 0 || (mode & S_IRWXG) >> 3 != rights)) return;
    for (size_t i = 0; (long)acl_size(i + 1) <= size && count <= MOST_USERS; i++)
        if (old.entries[i].e_tag == ACL_USER && old.entries[i].e_perm == rights &&
            old.entries[i].e_id != user)
            new.entries[count++] = old.entries[i];
    new.entries[count++] = (Entry){ACL_GROUP_OBJ};
    new.entries[count++] = (Entry){ACL_MASK, rights};
    new.entries[count++] = (Entry){ACL_OTHER};
    sys(setxattr, path, ACL_NAME, &new, acl_size(count), 0);
}

/* `mode` has the bits that tell a file of seep's own making. A user's folder stays as it is. */
static void let_in(const char *name, mode_t mode, uid_t user, uint16_t rights) {
    char path[strlen(config.folder) + strlen(name) + 1];
    text_join(path, sizeof path, config.folder, name, NULL);
    struct stat status;
    if (sys(newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        status.st_uid != user && (status.st_mode & (S_IFMT | S_ISVTX | S_IRWXO)) == mode)
        add_user(path, status.st_mode, user, rights);
}

void access_grant(uid_t user) {
    static uid_t last; /* some servers change their user for every request */
    if (!config.folder || config.waits || !user || user == (uid_t)-1 || user == LOAD(last)) return;
    STORE(last, user);
    let_in("/.", S_IFDIR | S_ISVTX, user, ACL_WRITE | ACL_EXECUTE);
    static const char *const shared[] = {"/" TRACE_SIZE_FILE, "/" TRACE_BOUND_FILE,
                                         "/" TRACE_LOCK_FILE};
    for (size_t i = 0; i < COUNT(shared); i++)
        let_in(shared[i], S_IFREG, user, ACL_READ | ACL_WRITE);
}
