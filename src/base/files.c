#include "base/files.h"

#include "base/vector.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MAX_SYMLINKS = 40, PRIVATE_MODE = 0600 };

static int fail_with(int number)
{
    errno = number;
    return -1;
}

/* What openat2() does with RESOLVE_IN_ROOT, which Linux has only from 5.6. */
struct path_walk {
    VECTOR(int) steps; /* O_PATH descriptors, from the root down */
    char *path, *rest;
    unsigned symlinks;
};

static void go_up_to(struct path_walk *walk, size_t depth)
{
    while (walk->steps.count > depth)
        close(walk->steps.items[--walk->steps.count]);
}

/* These return 0 or an errno value. */
static int follow_symlink(struct path_walk *walk, const char *target)
{
    if (++walk->symlinks > MAX_SYMLINKS)
        return ELOOP;
    go_up_to(walk, *target == '/' ? 1 : walk->steps.count - 1);
    char *path = alloc_format("%s/%s", target, walk->rest ? walk->rest : "");
    free(walk->path);
    walk->rest = walk->path = path;
    return 0;
}

static int take_step(struct path_walk *walk, const char *name)
{
    if (!*name || !strcmp(name, "."))
        return 0;
    if (!strcmp(name, "..")) {
        go_up_to(walk, MAX(walk->steps.count - 1, 1));
        return 0;
    }
    int fd =
        openat(walk->steps.items[walk->steps.count - 1], name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return errno;
    VECTOR_PUSH(&walk->steps, fd);
    char target[PATH_MAX];
    ssize_t length = readlinkat(fd, "", target, sizeof target - 1);
    if (length < 0)
        return 0;
    target[length] = '\0';
    return follow_symlink(walk, target);
}

static int find_in_root(const char *root, const char *path)
{
    if (strnlen(path, PATH_MAX) == PATH_MAX)
        return fail_with(ENAMETOOLONG);
    int fd = openat(AT_FDCWD, root, O_PATH | O_DIRECTORY | O_CLOEXEC), failure = 0;
    if (fd < 0)
        return -1;
    struct path_walk walk = {.path = alloc_string(path)};
    walk.rest = walk.path;
    VECTOR_PUSH(&walk.steps, fd);
    while (!failure && walk.rest)
        failure = take_step(&walk, strsep(&walk.rest, "/"));
    fd = failure ? -1 : walk.steps.items[--walk.steps.count];
    go_up_to(&walk, 0);
    VECTOR_FREE(&walk.steps);
    free(walk.path);
    return failure ? fail_with(failure) : fd;
}

const char *file_path_in_root(const char *root, const char *path)
{
    char outside[PATH_MAX];
    ssize_t length = readlink(root, outside, sizeof outside);
    return length > 1 && !strncmp(path, outside, length) && path[length] == '/' ? path + length
                                                                                : path;
}

static long file_system_of(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) ? 0 : (long)system.f_type;
}

/* Opening a FIFO blocks, and opening a device can act on it, so the file is judged through an
 * O_PATH descriptor. O_NONBLOCK keeps a lease from delaying us. */
int file_open_regular(const char *root, const char *path)
{
    int found = *root ? find_in_root(root, path) : openat(AT_FDCWD, path, O_PATH | O_CLOEXEC);
    if (found < 0)
        return -1;
    struct stat file;
    long system = file_system_of(found);
    bool is_regular = !fstat(found, &file) && S_ISREG(file.st_mode) && system != PROC_SUPER_MAGIC &&
                      system != SYSFS_MAGIC;
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", found);
    int fd = is_regular ? openat(AT_FDCWD, link, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    int failure = is_regular ? errno : EINVAL;
    close(found);
    return fd < 0 ? fail_with(failure) : fd;
}

/* The shell may have opened it for us, as in "sudo ltrace --save=/dev/stdout >file". */
static bool is_our_output(const struct stat *file)
{
    struct stat output;
    return !fstat(STDOUT_FILENO, &output) && output.st_dev == file->st_dev &&
           output.st_ino == file->st_ino;
}

/* Devices belong to root, and a pipe without a name can only have been handed to us. */
static bool is_foreign(int fd)
{
    struct stat file;
    return !fstat(fd, &file) && file.st_uid != geteuid() && !S_ISCHR(file.st_mode) &&
           !S_ISDIR(file.st_mode) && !(S_ISLNK(file.st_mode) && file.st_uid == 0) &&
           file_system_of(fd) != PIPEFS_MAGIC && file_system_of(fd) != PROC_SUPER_MAGIC &&
           !is_our_output(&file);
}

static bool names_foreign(const char *path, int flags)
{
    int fd = open(path, O_PATH | O_CLOEXEC | flags);
    if (fd < 0)
        return false;
    bool foreign = is_foreign(fd);
    close(fd);
    return foreign;
}

struct error *file_create_private(const char *path, int flags, struct reporter *reporter, int *fd)
{
    flags |= O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;
    *fd = open(path, flags | O_EXCL, PRIVATE_MODE);
    if (*fd < 0 && errno == EEXIST) {
        /* Once before, since a FIFO would block, and once after, since the name can change. */
        bool foreign = names_foreign(path, O_NOFOLLOW) || names_foreign(path, 0);
        *fd = foreign ? -1 : open(path, flags, PRIVATE_MODE);
        if (*fd >= 0 && is_foreign(*fd)) {
            close(*fd);
            *fd = -1;
            foreign = true;
        }
        if (foreign)
            return error_new("%s belongs to another user, who could read the program's data "
                             "there; remove it, or name another file",
                             path);
    }
    if (*fd < 0)
        return error_from_errno(errno, "cannot write to %s", path);
    struct stat file;
    if (fstat(*fd, &file) || !S_ISREG(file.st_mode))
        return NULL;
    if (fchmod(*fd, PRIVATE_MODE) < 0)
        report(reporter, "others may be able to read %s: %s", path, strerror(errno));
    return ftruncate(*fd, 0) ? error_from_errno(errno, "cannot empty %s", path) : NULL;
}

static struct sigaction former_sigbus;

static void on_sigbus(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved = errno;
    size_t size = (size_t)getpagesize();
    char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % size;
    if (info->si_code != BUS_ADRERR ||
        mmap(page, size, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
            page) {
        sigaction(number, &former_sigbus, NULL);
        raise(number);
    }
    errno = saved;
}

void file_tolerate_truncation(void)
{
    struct sigaction ours = {.sa_sigaction = on_sigbus, .sa_flags = SA_SIGINFO | SA_ONSTACK}, found;
    if (!sigaction(SIGBUS, &ours, &found) && found.sa_sigaction != on_sigbus)
        former_sigbus = found;
}
