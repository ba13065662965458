#include "sysdeps/launch.h"

#include "sysdeps/syscalls.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct passwd *find_user(const char *name)
{
    const struct passwd *user = getpwnam(name);
    char *end;
    unsigned long id = strtoul(name, &end, 10);
    return user || !*name || *end ? user : getpwuid((uid_t)id);
}

static struct error *become(const char *name)
{
    const struct passwd *user = find_user(name);
    if (!user)
        return error_new("-u: there is no user '%s'", name);
    uid_t uid = user->pw_uid, uids[3];
    gid_t gid = user->pw_gid, gids[3];
    if (initgroups(user->pw_name, gid) != 0 || setresgid(gid, gid, gid) != 0 ||
        setresuid(uid, uid, uid) != 0)
        return error_new("-u: cannot become '%s' (%s); run ltrace as root", name, strerror(errno));

    bool kept = getresuid(&uids[0], &uids[1], &uids[2]) == 0 &&
                getresgid(&gids[0], &gids[1], &gids[2]) == 0;
    for (size_t i = 0; kept && i < COUNT_OF(uids); i++)
        kept = uids[i] == uid && gids[i] == gid;
    if (!kept || (uid != 0 && setuid(0) == 0))
        return error_new("-u: could not give up root for good, so the command was not run");
    return NULL;
}

static struct error *execute(const struct launch_request *request)
{
    /* The filter comes first: root can install it without no_new_privs. */
    struct error *error = request->syscalls ? syscall_filter_install(request->syscalls) : NULL;
    if (!error && request->user)
        error = become(request->user);
    if (error)
        return error;
    sigprocmask(SIG_SETMASK, request->mask, NULL);
    const char *name = request->command[0];
    execvp(name, request->command);
    if (errno == ENOENT && *name && !name[strspn(name, "0123456789,")])
        return error_new("cannot run '%s': command not found; for a process, write -p %s", name,
                         name);
    if (errno == ENOENT && !strchr(name, '/'))
        return error_new("cannot run '%s': command not found in PATH; for a file here, write ./%s",
                         name, name);
    if (errno == ENOENT && access(name, F_OK) == 0)
        return error_new("cannot run '%s': its interpreter or dynamic loader is missing", name);
    return error_from_errno(errno, "cannot run '%s'", name);
}

_Noreturn static void run_child(const struct launch_request *request, int gate, int complaints)
{
    char go;
    if (read(gate, &go, 1) != 1)
        _exit(1);
    const char *message = error_message(execute(request));
    _exit(write(complaints, message, strlen(message)) < 0 ? 2 : 1);
}

struct error *launch_prepare(const struct launch_request *request, struct launch *launch)
{
    int gate[2], complaints[2];
    if (pipe2(gate, O_CLOEXEC) != 0 || pipe2(complaints, O_CLOEXEC | O_NONBLOCK) != 0)
        return error_from_errno(errno, "cannot make a pipe");
    *launch = (struct launch){fork(), gate[1], complaints[0]};
    if (launch->pid < 0)
        return error_from_errno(errno, "cannot start '%s'", request->command[0]);
    if (launch->pid == 0) {
        close(gate[1]);
        run_child(request, gate[0], complaints[1]);
    }
    close(gate[0]);
    close(complaints[1]);
    return NULL;
}

void launch_release(struct launch *launch)
{
    /* If this fails, the child has ended, or will when it finds the gate closed. */
    (void)!write(launch->gate, "", 1);
    close(launch->gate);
}

void launch_cancel(struct launch *launch)
{
    close(launch->gate);
    close(launch->complaints);
    waitpid(launch->pid, NULL, __WALL);
}

struct error *launch_outcome(struct launch *launch)
{
    char message[4096];
    ssize_t size = read(launch->complaints, message, sizeof message);
    close(launch->complaints);
    return size > 0 ? error_new("%.*s", (int)size, message) : NULL;
}
