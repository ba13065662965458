#include "sysdeps/members.h"

#include "base/map.h"

#include <dirent.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_CGROUP_DEPTH = 64 };

struct birth {
    pid_t child, parent;
};

/* /proc/PID/task/TID/children is not in every kernel, and skips children while others end. */
void members_list_descendants(const pid_list *roots, pid_list *descendants)
{
    VECTOR(struct birth) births = {0};
    pid_list all = {0};
    proc_list_processes(&all);
    VECTOR_EACH (pid, &all) {
        char text[512];
        const char *end =
            proc_read(*pid, "stat", text, sizeof text) > 0 ? strrchr(text, ')') : NULL;
        if (end && strlen(end) > strlen(") S"))
            VECTOR_PUSH(&births, (struct birth){*pid, (pid_t)strtol(end + 3, NULL, 10)});
    }
    struct map family = {0};
    VECTOR_EACH (root, roots)
        map_put(&family, (uint64_t)*root, root);
    for (size_t before = 0; before != family.count;) {
        before = family.count;
        VECTOR_EACH (birth, &births)
            if (map_get(&family, (uint64_t)birth->parent) &&
                !map_put(&family, (uint64_t)birth->child, birth))
                VECTOR_PUSH(descendants, birth->child);
    }
    map_free(&family);
    VECTOR_FREE(&births);
    VECTOR_FREE(&all);
}

typedef void cgroup_visitor(const char *folder, void *context);

static void visit_cgroups(const char *folder, unsigned depth, cgroup_visitor *visit, void *context)
{
    DIR *listing = depth < MAX_CGROUP_DEPTH ? opendir(folder) : NULL;
    if (!listing)
        return;
    visit(folder, context);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        char *below = alloc_format("%s/%s", folder, entry->d_name);
        visit_cgroups(below, depth + 1, visit, context);
        free(below);
    }
    closedir(listing);
}

static FILE *open_members(const char *folder)
{
    char *path = alloc_format("%s/cgroup.procs", folder);
    FILE *file = fopen(path, "re");
    free(path);
    return file;
}

static bool is_cgroup(const char *folder)
{
    FILE *file = open_members(folder);
    if (file)
        fclose(file);
    return file;
}

/* A process of another PID namespace is listed as 0. */
static void add_members(const char *folder, void *context)
{
    FILE *file = open_members(folder);
    if (!file)
        return;
    for (char line[32]; fgets(line, sizeof line, file);) {
        pid_t pid = (pid_t)strtol(line, NULL, 10);
        if (pid > 0)
            VECTOR_PUSH((pid_list *)context, pid);
    }
    fclose(file);
}

void members_list_cgroup(const char *folder, pid_list *processes)
{
    visit_cgroups(folder, 0, add_members, processes);
}

struct cgroup_search {
    const char *name;
    char *found, *rival;
};

static void compare_name(const char *folder, void *context)
{
    struct cgroup_search *search = context;
    const char *last = strrchr(folder, '/') + 1;
    size_t length = strlen(search->name);
    if (!search->rival && !strncmp(last, search->name, length) &&
        (!last[length] || !strcmp(last + length, ".service")))
        *(search->found ? &search->rival : &search->found) = alloc_string(folder);
}

static void search_hierarchy(const char *root, struct cgroup_search *search)
{
    char *path = alloc_format("%s/%s", root, search->name + (*search->name == '/'));
    if (is_cgroup(path)) {
        search->found = path;
        return;
    }
    free(path);
    visit_cgroups(root, 0, compare_name, search);
}

struct error *members_find_cgroup(const char *name, char **folder)
{
    struct cgroup_search search = {.name = name};
    if (*name && is_cgroup(name))
        search.found = alloc_string(name);
    FILE *mounts = *name ? setmntent("/proc/self/mounts", "re") : NULL;
    for (const struct mntent *mount; mounts && !search.found && (mount = getmntent(mounts));)
        if (!strcmp(mount->mnt_type, "cgroup2") || !strcmp(mount->mnt_type, "cgroup"))
            search_hierarchy(mount->mnt_dir, &search);
    if (mounts)
        endmntent(mounts);

    *folder = search.rival ? NULL : search.found;
    if (*folder)
        return NULL;
    struct error *error =
        search.rival
            ? error_new("'%s' may be %s or %s; write the whole path", name, search.found,
                        search.rival)
            : error_new("there is no control group '%s'; write a path from /proc/PID/cgroup, such "
                        "as /system.slice/nginx.service",
                        name);
    free(search.found);
    free(search.rival);
    return error;
}
