#include "engine/patch/payload.h"

#include "agent/ltrace-hook.h"
#include "agent/protocol.h"
#include "base/map.h"
#include "module/space.h"
#include "sysdeps/patch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_HOOK = 256 << 20 };

__asm__(".pushsection .rodata\n"
        ".balign 16\n"
        "agent_file: .incbin \"" AGENT_FILE "\"\n"
        "agent_file_end:\n"
        ".popsection");
extern const uint8_t agent_file[] __attribute__((visibility("hidden")));
extern const uint8_t agent_file_end[] __attribute__((visibility("hidden")));

/* Takes `bytes`. */
static struct error *open_bytes(struct payload *payload, void *bytes, size_t size, const char *kind,
                                const char *path)
{
    *payload = (struct payload){.bytes = bytes, .size = size};
    struct error *error = elf_image_from_memory(bytes, size, 0, path, "", NULL, &payload->image);
    if (error) {
        *payload = (struct payload){0};
        return error;
    }
    const struct elf_info *info = elf_image_info(payload->image);
    uint64_t hash = info->build_id_size ? hash_bytes(info->build_id, info->build_id_size)
                                        : hash_bytes(bytes, size);
    snprintf(payload->name, sizeof payload->name, OUR_MODULE_PREFIX "%s-%016" PRIx64, kind, hash);
    return NULL;
}

struct error *payload_open_agent(struct payload *payload)
{
    size_t size = (uintptr_t)agent_file_end - (uintptr_t)agent_file;
    void *bytes = alloc_copy(agent_file, size);
    patch_adapt_agent(bytes, size);
    return open_bytes(payload, bytes, size, "agent", "the agent");
}

static struct error *read_hook(struct payload *payload, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_from_errno(errno, "cannot open %s", path);
    struct stat file;
    bool fits = fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_size <= MAX_HOOK;
    void *bytes = fits ? alloc_zeroed((size_t)file.st_size, 1) : NULL;
    bool whole = fits && read(fd, bytes, (size_t)file.st_size) == file.st_size;
    close(fd);
    if (whole)
        return open_bytes(payload, bytes, (size_t)file.st_size, "hook", path);
    free(bytes);
    return error_new("%s is not a regular file of at most %d MiB", path, MAX_HOOK >> 20);
}

static struct error *check_hook(const struct payload *payload, const char *path)
{
    const struct elf_info *info = elf_image_info(payload->image);
    if (abi_of_elf(info->machine, info->word_size) != abi_all[0] || !info->relocatable)
        return error_new("%s is not a shared object for %s; build it with cc -shared -fPIC", path,
                         abi_all[0]->model->name);
    address_t address = payload_find(payload, "ltrace_hook");
    size_t size = 0;
    const uint8_t *bytes = address ? elf_image_bytes(payload->image, address, &size) : NULL;
    if (!bytes || size < sizeof(struct ltrace_hook))
        return error_new("%s does not export the symbol ltrace_hook; define it with "
                         "LTRACE_HOOK(enter, leave) from <ltrace-hook.h>",
                         path);
    uint32_t version;
    memcpy(&version, bytes, sizeof version);
    if (version != LTRACE_HOOK_VERSION)
        return error_new("%s was built for version %u of <ltrace-hook.h>, and this ltrace has "
                         "version %d; rebuild it",
                         path, version, LTRACE_HOOK_VERSION);
    return NULL;
}

struct error *payload_open_hook(struct payload *payload, const char *path)
{
    struct error *error = read_hook(payload, path);
    if (!error)
        error = check_hook(payload, path);
    return error ? error_wrap(error, "--hook") : NULL;
}

void payload_close(struct payload *payload)
{
    if (payload->image)
        elf_image_free(payload->image);
    *payload = (struct payload){0};
}

address_t payload_find(const struct payload *payload, const char *name)
{
    struct elf_symbol symbol;
    return elf_find_export(payload->image, name, &symbol) ? symbol.address : 0;
}

address_t payload_fixup(const struct payload *agent, address_t pc)
{
    address_t header = payload_find(agent, "ltrace_agent_fixups");
    size_t size;
    int32_t bounds[2];
    memcpy(bounds, elf_image_bytes(agent->image, header, &size), sizeof bounds);
    struct agent_fixup fixup;
    for (address_t at = header + (uint64_t)bounds[0]; at < header + (uint64_t)bounds[1];
         at += sizeof fixup) {
        memcpy(&fixup, elf_image_bytes(agent->image, at, &size), sizeof fixup);
        if (pc >= at + (uint64_t)fixup.start && pc < at + (uint64_t)fixup.end)
            return at + (uint64_t)fixup.resume;
    }
    return 0;
}
