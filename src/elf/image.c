#include "elf/private.h"

#include <unistd.h>

enum { MAX_SEGMENTS = 1024, NOTE_GO_BUILD_ID = 4 };

static const struct elf_segment *segment_at(const struct elf_image *image, address_t address)
{
    for (size_t i = 0; i < image->info.segment_count; i++) {
        const struct elf_segment *segment = &image->info.segments[i];
        if (address - segment->address < segment->file_size)
            return segment;
    }
    return NULL;
}

bool elf_is_code(const struct elf_image *image, address_t address)
{
    const struct elf_segment *segment = segment_at(image, address);
    return segment && segment->executable;
}

struct cursor elf_cursor_at(const struct elf_image *image, address_t address)
{
    const struct elf_segment *segment = segment_at(image, address);
    if (!segment)
        return (struct cursor){.failed = true};
    uint64_t skipped = address - segment->address;
    return elf_file_range(&image->file, segment->offset + skipped, segment->file_size - skipped);
}

bool elf_image_covers(const struct elf_image *image, address_t address)
{
    const struct elf_info *info = elf_image_info(image);
    uint64_t page = (uint64_t)getpagesize();
    for (size_t i = 0; i < info->segment_count; i++) {
        const struct elf_segment *segment = &info->segments[i];
        if (address >= align_down(segment->address, page) &&
            align_down(address, page) < segment->address + segment->memory_size)
            return true;
    }
    return false;
}

const uint8_t *elf_image_bytes(const struct elf_image *image, address_t address, size_t *size)
{
    struct cursor bytes = elf_cursor_at(image, address);
    *size = bytes.left;
    return bytes.at;
}

static struct error *add_segment(struct elf_image *image, const GElf_Phdr *header,
                                 struct elf_segment *segments)
{
    struct elf_info *info = &image->info;
    address_t end = header->p_vaddr + header->p_memsz;
    if (header->p_filesz > header->p_memsz || end < header->p_vaddr)
        return error_new("a segment has an impossible size");
    if (header->p_filesz && elf_file_range(&image->file, header->p_offset, header->p_filesz).failed)
        return error_new("the file is cut short: a segment lies past its end");
    info->start = info->segment_count ? MIN(info->start, header->p_vaddr) : header->p_vaddr;
    info->end = MAX(info->end, end);
    segments[info->segment_count++] = (struct elf_segment){
        .address = header->p_vaddr,
        .memory_size = header->p_memsz,
        .offset = header->p_offset,
        .file_size = header->p_filesz,
        .executable = header->p_flags & PF_X,
        .writable = header->p_flags & PF_W,
    };
    return NULL;
}

static struct error *read_segments(struct elf_image *image)
{
    struct elf_info *info = &image->info;
    int count = image->file.header.e_phnum;
    if (count > MAX_SEGMENTS)
        return error_new("it has %d program headers, and the limit is %d", count, MAX_SEGMENTS);
    struct elf_segment *segments = arena_zeroed(&image->arena, count * sizeof *segments);
    info->segments = segments;

    for (int i = 0; i < count; i++) {
        GElf_Phdr header;
        if (!gelf_getphdr(image->file.elf, i, &header))
            return error_new("its program headers are damaged (%s)", elf_errmsg(-1));
        if (header.p_type == PT_LOAD) {
            struct error *error = add_segment(image, &header, segments);
            if (error)
                return error;
        } else if (header.p_type == PT_DYNAMIC) {
            info->dynamic = header.p_vaddr;
        } else if (header.p_type == PT_GNU_EH_FRAME) {
            image->frame_header = header.p_vaddr;
        } else if (header.p_type == PT_INTERP) {
            struct cursor text = elf_file_range(&image->file, header.p_offset, header.p_filesz);
            const char *name = cursor_text(&text);
            info->interpreter = *name ? name : NULL;
        }
    }
    return info->segment_count ? NULL : error_new("it has no segment to load");
}

/* glibc adds the bias to some entries of a loaded dynamic section; musl adds it to none. */
static address_t unbiased(const struct elf_image *image, address_t address)
{
    address_t plain = address - image->bias;
    return address && plain >= image->info.start && plain < image->info.end ? plain : address;
}

struct dynamic_values {
    uint64_t of[DT_NUM];
    uint64_t gnu_hash, versions, rel_count, rela_count;
    VECTOR(uint64_t) needed;
};

static void read_dynamic_values(struct elf_image *image, struct dynamic_values *values)
{
    struct elf_info *info = &image->info;
    struct cursor entries = elf_cursor_at(image, info->dynamic);
    for (address_t at = info->dynamic;; at += 2 * info->word_size) {
        uint64_t tag = cursor_integer(&entries, info->word_size);
        uint64_t value = cursor_integer(&entries, info->word_size);
        if (tag == DT_NULL || entries.failed)
            return;
        if (tag == DT_NEEDED)
            VECTOR_PUSH(&values->needed, value);
        else if (tag == DT_DEBUG)
            info->debug_slot = at + info->word_size;
        else if (tag < DT_NUM)
            values->of[tag] = value;
        else if (tag == DT_GNU_HASH)
            values->gnu_hash = value;
        else if (tag == DT_VERSYM)
            values->versions = value;
        else if (tag == DT_RELCOUNT)
            values->rel_count = value;
        else if (tag == DT_RELACOUNT)
            values->rela_count = value;
    }
}

static struct cursor table_at(const struct elf_image *image, address_t address)
{
    return address ? elf_cursor_at(image, unbiased(image, address)) : (struct cursor){0};
}

/* NULL if it is empty. A copy, since the file may be overwritten while the image is kept. */
static const char *dynamic_string(struct elf_image *image, uint64_t offset)
{
    const char *text = elf_string(image->dynamic_symbols.strings, offset);
    return offset && *text ? arena_string(&image->arena, text) : NULL;
}

static void read_dynamic(struct elf_image *image)
{
    struct dynamic_values values = {0};
    read_dynamic_values(image, &values);
    const uint64_t *of = values.of;

    struct cursor strings = table_at(image, of[DT_STRTAB]);
    strings.left = MIN(strings.left, of[DT_STRSZ]);
    image->dynamic_symbols =
        elf_table_over(table_at(image, of[DT_SYMTAB]), strings, image->info.word_size);
    image->dynamic_symbols.versions = table_at(image, values.versions);
    image->info.soname = dynamic_string(image, of[DT_SONAME]);
    image->info.rpath = dynamic_string(image, of[DT_RPATH]);
    image->info.runpath = dynamic_string(image, of[DT_RUNPATH]);
    VECTOR_EACH (offset, &values.needed)
        VECTOR_PUSH(&image->info.needed, elf_string(image->dynamic_symbols.strings, *offset));
    VECTOR_FREE(&values.needed);
    image->info.init = unbiased(image, of[DT_INIT]);
    image->info.got = unbiased(image, of[DT_PLTGOT]);
    image->hash = unbiased(image, of[DT_HASH]);
    image->gnu_hash = unbiased(image, values.gnu_hash);
    image->rel = (struct elf_relocations){unbiased(image, of[DT_REL]), of[DT_RELSZ],
                                          values.rel_count, false};
    image->rela = (struct elf_relocations){unbiased(image, of[DT_RELA]), of[DT_RELASZ],
                                           values.rela_count, true};
    image->jumps = (struct elf_relocations){unbiased(image, of[DT_JMPREL]), of[DT_PLTRELSZ], 0,
                                            of[DT_PLTREL] == DT_RELA};
}

static bool holds_go(const struct elf_image *image)
{
    static const char magic[] = "\xff Go buildinf:";
    struct cursor note;
    address_t address;
    if (elf_file_note(&image->file, "Go", NOTE_GO_BUILD_ID, &note, &address))
        return true;
    if (image->file.section_count)
        return elf_file_section(&image->file, ".go.buildinfo") ||
               elf_file_section(&image->file, ".gopclntab");
    for (size_t i = 0; i < image->info.segment_count; i++) {
        struct cursor bytes = elf_cursor_at(image, image->info.segments[i].address);
        if (image->info.segments[i].writable && bytes.left &&
            memmem(bytes.at, bytes.left, magic, sizeof magic - 1))
            return true;
    }
    return false;
}

static struct error *read_image(struct elf_image *image)
{
    const struct elf_file *file = &image->file;
    struct elf_info *info = &image->info;
    if (file->header.e_type != ET_EXEC && file->header.e_type != ET_DYN)
        return error_new("neither an executable nor a shared library");
    info->machine = file->header.e_machine;
    info->word_size = file->word_size;
    info->relocatable = file->header.e_type == ET_DYN;
    info->entry = file->header.e_entry;
    info->build_id = file->build_id.at;
    info->build_id_size = file->build_id.left;
    info->build_id_address = file->build_id_address;
    struct error *error = read_segments(image);
    if (error)
        return error;
    if (info->dynamic)
        read_dynamic(image);
    info->has_go = holds_go(image);
    return NULL;
}

static struct elf_image *image_new(const char *path, const char *root, struct reporter *reporter)
{
    struct elf_image *image = NEW(struct elf_image);
    image->info.path = arena_string(&image->arena, path);
    image->root = arena_string(&image->arena, root);
    image->reporter = reporter;
    return image;
}

/* `error` is that of opening the file. */
static struct error *finish(struct elf_image **image, struct error *error)
{
    if (!error)
        error = read_image(*image);
    if (!error)
        return NULL;
    error = error_wrap(error, "cannot read %s", (*image)->info.path);
    elf_image_free(*image);
    *image = NULL;
    return error;
}

struct error *elf_image_open(int fd, const char *path, const char *root, struct reporter *reporter,
                             struct elf_image **image)
{
    *image = image_new(path, root, reporter);
    return finish(image, elf_file_map(&(*image)->file, fd));
}

struct error *elf_image_from_memory(void *bytes, size_t size, address_t bias, const char *path,
                                    const char *root, struct reporter *reporter,
                                    struct elf_image **image)
{
    *image = image_new(path, root, reporter);
    (*image)->bias = bias;
    return finish(image, elf_file_adopt(&(*image)->file, bytes, size));
}

void elf_image_set_reporter(struct elf_image *image, struct reporter *reporter)
{
    image->reporter = reporter;
}

void elf_image_free(struct elf_image *image)
{
    if (!image)
        return;
    elf_frames_free(image->frames);
    elf_debug_free(image->dwarf);
    elf_file_close(&image->mini_debug);
    elf_file_close(&image->debug);
    elf_file_close(&image->file);
    VECTOR_FREE(&image->info.needed);
    VECTOR_FREE(&image->code);
    VECTOR_FREE(&image->stubs);
    VECTOR_FREE(&image->functions);
    VECTOR_FREE(&image->ifuncs);
    VECTOR_FREE(&image->symbols);
    VECTOR_FREE(&image->slots);
    VECTOR_FREE(&image->probes);
    arena_free(&image->arena);
    free(image);
}

const struct elf_info *elf_image_info(const struct elf_image *image)
{
    return &image->info;
}

bool elf_image_has_section(const struct elf_image *image, const char *name)
{
    return elf_file_section(&image->file, name);
}

static void find_code(struct elf_image *image)
{
    for (size_t i = 0; i < image->file.section_count; i++) {
        const char *name = image->file.sections[i].name;
        const GElf_Shdr *section = &image->file.sections[i].header;
        if (!(section->sh_flags & SHF_EXECINSTR) || !section->sh_size ||
            !elf_is_code(image, section->sh_addr) ||
            section->sh_size > elf_cursor_at(image, section->sh_addr).left)
            continue;
        struct elf_range range = {section->sh_addr, section->sh_addr + section->sh_size};
        VECTOR_PUSH(&image->code, range);
        if (strcmp(name, ".plt") == 0 || strncmp(name, ".plt.", 5) == 0 ||
            strcmp(name, ".iplt") == 0)
            VECTOR_PUSH(&image->stubs, range);
    }
    if (image->code.count)
        return;
    for (size_t i = 0; i < image->info.segment_count; i++) {
        const struct elf_segment *segment = &image->info.segments[i];
        if (segment->executable && segment->file_size)
            VECTOR_PUSH(&image->code, (struct elf_range){segment->address,
                                                         segment->address + segment->file_size});
    }
    VECTOR_EACH (range, &image->code)
        VECTOR_PUSH(&image->stubs, *range);
}

const struct elf_range *elf_image_code(struct elf_image *image, bool stubs_only, size_t *count)
{
    if (!image->knows_code)
        find_code(image);
    image->knows_code = true;
    *count = stubs_only ? image->stubs.count : image->code.count;
    return stubs_only ? image->stubs.items : image->code.items;
}
