#include "sysdeps/proc.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/cursor.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    READ_SIZE = 16 * 1024,
    /* Below this, a null pointer with an offset must go on faulting. */
    LOWEST_GAP = 1 << 20,
    HEAP_ROOM = 1 << 30,
};

struct error *proc_check(void)
{
    char self[16] = "";
    if (readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid())
        return NULL;
    return error_new("/proc is not mounted, or is that of another PID namespace; run 'mount -t "
                     "proc proc /proc' here, or give unshare --mount-proc");
}

int proc_open(pid_t pid, const char *name, int flags)
{
    char path[128];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, flags | O_CLOEXEC);
}

ssize_t proc_read(pid_t pid, const char *name, char *text, size_t room)
{
    int fd = proc_open(pid, name, O_RDONLY);
    if (fd < 0)
        return -1;
    ssize_t size = read(fd, text, room - 1);
    close(fd);
    if (size >= 0)
        text[size] = '\0';
    return size;
}

static char *read_from_start(int fd)
{
    if (fd < 0)
        return NULL;
    struct buffer text = {0};
    for (ssize_t size;
         (size = pread(fd, buffer_reserve(&text, READ_SIZE), READ_SIZE, (off_t)text.size)) != 0;) {
        if (size > 0)
            text.size += (size_t)size;
        else if (errno != EINTR)
            break;
    }
    buffer_text(&text);
    return text.bytes;
}

static char *read_whole(pid_t pid, const char *name)
{
    int fd = proc_open(pid, name, O_RDONLY);
    char *text = read_from_start(fd);
    if (fd >= 0)
        close(fd);
    return text;
}

bool path_strip_deleted(char *path)
{
    static const char mark[] = " (deleted)";
    size_t length = strlen(path), suffix = sizeof mark - 1;
    bool marked = length > suffix && !strcmp(path + length - suffix, mark);
    if (marked)
        path[length - suffix] = '\0';
    return marked;
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
static bool parse_mapping(char *at, struct mapping *mapping)
{
    mapping->start = strtoull(at, &at, 16);
    if (*at != '-')
        return false;
    mapping->end = strtoull(at + 1, &at, 16);
    if (strnlen(at, 6) < 6)
        return false;
    mapping->readable = at[1] == 'r';
    mapping->writable = at[2] == 'w';
    mapping->executable = at[3] == 'x';
    mapping->shared = at[4] == 's';
    mapping->offset = strtoull(at + 5, &at, 16);
    at += strspn(at, " ");
    mapping->inode = strtoull(at + strcspn(at, " "), &at, 10);
    at += strspn(at, " ");
    mapping->path = at;
    mapping->deleted = path_strip_deleted(at);
    return true;
}

static bool parse_mappings(char *text, struct mappings *mappings)
{
    *mappings = (struct mappings){.text = text};
    char *rest = text;
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct mapping mapping;
        if (parse_mapping(line, &mapping))
            VECTOR_PUSH(&mappings->all, mapping);
    }
    return mappings->all.count > 0;
}

bool proc_read_mappings(pid_t pid, struct mappings *mappings)
{
    return parse_mappings(read_whole(pid, "maps"), mappings);
}

bool proc_reread_mappings(int fd, struct mappings *mappings)
{
    return parse_mappings(read_from_start(fd), mappings);
}

const struct mapping *mappings_find(const struct mappings *mappings, address_t address)
{
    for (size_t low = 0, high = mappings->all.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct mapping *mapping = &mappings->all.items[middle];
        if (address < mapping->start)
            high = middle;
        else if (address >= mapping->end)
            low = middle + 1;
        else
            return mapping;
    }
    return NULL;
}

void mappings_free(struct mappings *mappings)
{
    VECTOR_FREE(&mappings->all);
    free(mappings->text);
    mappings->text = NULL;
}

enum { NEAR_ENOUGH = 60 << 20, STACK_ROOM = 64 << 20 };

static uint64_t distance(address_t a, address_t b)
{
    return a > b ? a - b : b - a;
}

/* Only the top of a gap is taken, as mmap itself would: what lies below may grow upwards. */
address_t mappings_find_gap(const struct mappings *mappings, address_t near, size_t size)
{
    address_t best = 0, floor = LOWEST_GAP;
    VECTOR_EACH (above, &mappings->all) {
        if (!strcmp(above->path, "[stack]")) {
            /* The kernel leaves the stack more room than its limit, above the first libraries. */
            bool helps = distance(best, near) > NEAR_ENOUGH && distance(floor, near) < NEAR_ENOUGH;
            return helps && above->start >= floor + STACK_ROOM ? floor : best;
        }
        bool is_heap = !strcmp(above->path, "[heap]");
        if (above->start >= floor + size && !is_heap &&
            (!best || distance(above->start - size, near) < distance(best, near)))
            best = above->start - size;
        floor = MAX(floor, above->end + (is_heap ? HEAP_ROOM : 0));
    }
    return best;
}

address_t mappings_find_high_gap(const struct mappings *mappings, address_t lowest,
                                 address_t highest, size_t size)
{
    address_t best = 0, floor = MAX(lowest, LOWEST_GAP);
    VECTOR_EACH (above, &mappings->all) {
        if (!strcmp(above->path, "[stack]"))
            break;
        address_t top = align_down(MIN(above->start, highest), size);
        if (top >= floor + size)
            best = top - size;
        floor = MAX(floor, above->end + (strcmp(above->path, "[heap]") ? 0 : HEAP_ROOM / 8));
    }
    return best;
}

address_t mappings_next_gap(const struct mappings *mappings, address_t lowest, size_t size)
{
    address_t start = align_up(MAX(lowest, LOWEST_GAP), size);
    VECTOR_EACH (above, &mappings->all) {
        if (!strcmp(above->path, "[stack]"))
            return 0;
        if (above->start >= start + size)
            return start;
        address_t room = strcmp(above->path, "[heap]") ? 0 : HEAP_ROOM / 8;
        start = MAX(start, align_up(above->end + room, size));
    }
    return 0;
}

address_t mappings_gap_above(const struct mappings *mappings, address_t address, size_t size)
{
    address_t floor = 0;
    VECTOR_EACH (above, &mappings->all) {
        bool is_stack = !strcmp(above->path, "[stack]");
        if (floor >= address && above->start >= floor + size + (is_stack ? STACK_ROOM : 0))
            return floor;
        if (is_stack || (above->end >= address && !strcmp(above->path, "[heap]")))
            break;
        floor = above->end;
    }
    return 0;
}

static const char *field(const char *text, const char *name)
{
    const char *found = strstr(text, name);
    return found ? found + strlen(name) : "";
}

static pid_t last_number(const char *line, pid_t otherwise)
{
    for (char *end; *line == '\t'; line = end)
        otherwise = (pid_t)strtol(line + 1, &end, 10);
    return otherwise;
}

bool proc_read_status(pid_t pid, struct proc_status *status)
{
    char usual[READ_SIZE], *effective;
    ssize_t size = proc_read(pid, "status", usual, sizeof usual);
    char *whole = size == sizeof usual - 1 ? read_whole(pid, "status") : NULL;
    const char *text = whole ? whole : usual;
    if (size < 0)
        return false;
    const char *filters = field(text, "\nSeccomp_filters:\t");
    *status = (struct proc_status){
        .state = *field(text, "\nState:\t"),
        .process = (pid_t)strtol(field(text, "\nTgid:"), NULL, 10),
        .parent = (pid_t)strtol(field(text, "\nPPid:"), NULL, 10),
        .tracer = (pid_t)strtol(field(text, "\nTracerPid:"), NULL, 10),
        .own_id = last_number(field(text, "\nNSpid:"), pid),
        .switches = strtoull(field(text, "\nvoluntary_ctxt_switches:"), NULL, 10) +
                    strtoull(field(text, "\nnonvoluntary_ctxt_switches:"), NULL, 10),
        .user = (uid_t)strtoul(field(text, "\nUid:"), &effective, 10),
        .capabilities = strtoull(field(text, "\nCapEff:"), NULL, 16),
        .caught = strtoull(field(text, "\nSigCgt:"), NULL, 16),
        .ignored = strtoull(field(text, "\nSigIgn:"), NULL, 16),
        .seccomp_mode = (int)strtol(field(text, "\nSeccomp:"), NULL, 10),
        .seccomp_filters = *filters ? (int)strtol(filters, NULL, 10) : -1,
        .has_memory = *field(text, "\nVmSize:"),
        .shadow_stack = !strncmp(field(text, "_Thread_features:\t"), "shstk", 5),
    };
    status->effective_user = (uid_t)strtoul(effective, NULL, 10);
    free(whole);
    return status->state != '\0';
}

/* Takes `fd`. */
static bool list_numbers(int fd, pid_list *ids)
{
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        if (fd >= 0)
            close(fd);
        return false;
    }
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            VECTOR_PUSH(ids, id);
    }
    closedir(folder);
    return true;
}

bool proc_list_processes(pid_list *processes)
{
    return list_numbers(open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC), processes);
}

bool proc_list_threads(pid_t pid, pid_list *threads)
{
    return list_numbers(proc_open(pid, "task", O_RDONLY | O_DIRECTORY), threads);
}

bool proc_shares_memory(pid_t a, pid_t b)
{
    return syscall(SYS_kcmp, a, b, KCMP_VM, 0, 0) == 0;
}

bool proc_has_vfork_child(pid_t tid)
{
    char name[32];
    snprintf(name, sizeof name, "task/%d/children", tid);
    char *text = read_whole(tid, name), *at = text;
    bool found = false;
    for (long child; !found && at && (child = strtol(at, &at, 10)) > 0;)
        found = proc_shares_memory(tid, (pid_t)child);
    free(text);
    return found;
}

/* To kcmp, a thread that has ended shares its lack of memory with every kernel thread. */
void proc_list_sharers(pid_t tid, pid_list *processes)
{
    pid_list all = {0};
    proc_list_processes(&all);
    struct proc_status status;
    VECTOR_EACH (pid, &all)
        if (proc_shares_memory(tid, *pid) && proc_read_status(*pid, &status) && status.has_memory)
            VECTOR_PUSH(processes, *pid);
    VECTOR_FREE(&all);
}

uint64_t proc_auxiliary_value(pid_t pid, size_t word_size, uint64_t type)
{
    char bytes[2048];
    ssize_t size = proc_read(pid, "auxv", bytes, sizeof bytes);
    for (struct cursor in = cursor_over(bytes, size > 0 ? (size_t)size : 0); in.left;) {
        uint64_t found = cursor_integer(&in, word_size), value = cursor_integer(&in, word_size);
        if (found == type)
            return value;
    }
    return 0;
}

long proc_sleeping_syscall(pid_t tid)
{
    char text[256], *end;
    if (proc_read(tid, "syscall", text, sizeof text) <= 0)
        return -1;
    long number = strtol(text, &end, 10);
    return end == text ? -1 : number;
}

uint64_t proc_user_time_ns(pid_t tid)
{
    enum { FIELDS_AFTER_NAME = 12 };
    char name[32], text[512];
    snprintf(name, sizeof name, "task/%d/stat", tid);
    const char *at = proc_read(tid, name, text, sizeof text) > 0 ? strrchr(text, ')') : NULL;
    for (int i = 0; at && i < FIELDS_AFTER_NAME; i++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK)) : 0;
}
