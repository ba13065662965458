/* SystemTap SDT notes. */
#include "elf/private.h"

enum { NOTE_STAPSDT = 3 };

static void find_probes(struct elf_image *image)
{
    const struct elf_file *file = &image->file;
    const GElf_Shdr *base = elf_file_section(file, ".stapsdt.base");
    struct cursor notes = elf_file_content(file, elf_file_section(file, ".note.stapsdt")), note;
    while (elf_next_note(&notes, 4, "stapsdt", NOTE_STAPSDT, &note)) {
        struct elf_usdt probe;
        probe.address = cursor_integer(&note, file->word_size);
        address_t linked_base = cursor_integer(&note, file->word_size);
        probe.semaphore = cursor_integer(&note, file->word_size);
        probe.provider = cursor_text(&note);
        probe.name = cursor_text(&note);
        probe.operands = cursor_text(&note);

        /* The linker leaves 0 in the note of a probe whose function it has discarded. */
        if (note.failed || !probe.address)
            continue;
        address_t moved = base && linked_base ? base->sh_addr - linked_base : 0;
        probe.address += moved;
        if (probe.semaphore)
            probe.semaphore += moved;
        if (elf_is_code(image, probe.address))
            VECTOR_PUSH(&image->probes, probe);
    }
}

const struct elf_usdt *elf_usdt_probes(struct elf_image *image, size_t *count)
{
    if (!image->knows_probes)
        find_probes(image);
    image->knows_probes = true;
    *count = image->probes.count;
    return image->probes.items;
}
