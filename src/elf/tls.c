#include "elf/tls.h"

#include "elf/private.h"

uint64_t elf_tls_size(const struct elf_image *image)
{
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(image->file.elf, i, &header); i++)
        if (header.p_type == PT_TLS)
            return header.p_memsz;
    return 0;
}
