#include "unit.h"

#include "proto/check.h"
#include "proto/debug.h"
#include "proto/library.h"
#include "support.h"

#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

static const struct {
    const char *name, *expected;
} functions[] = {
    {"scalars", "i32(enum:i32 EBB=4294967295 FLOOD=0, u8, bool:u8, f80, i128)"},
    {"pointers", "*char:i8(string, *char:i8, *{0 string,8 *void}16, *void, *void, *void)"},
    {"values", "{0.0+3 u32,0.3+7 i32,2 text:[char:i8,4z]}8({0.0+3 u32,0.3+7 i32,2 "
               "text:[char:i8,4z]}8, {0 char:i8,1 i64}9, {0 f64,0 *void}8)"},
    {"wide_values", "vector[f32,4](vector[f32,4], complex{0 f32,4 f32}8)"},
    {"say", "i32(i32, string...)"},
    {"inlined", "i32(i32)"},
    {"nothing", "void()"},
    {"classes", "i32({0 i32}4, ref{0 i32}4, ref{0 {0 i32}4,4 [{0 i32}4,1]}8, ref{0 i32}4)"},
    {"texts",
     "i32(*ref{0 *text:[char:i8,elt2],8 hide:u64}32, {0 hide:u64,8 *text:[char:i8,elt1]}16)"},
    {"_ZN3sea5OwnerC2Es", "void(*void, i16)"},
    {"_ZN3sea5OwnerD2Ev", "void(*void)"},
    {"_ZNK3sea5Owner3sumERKNS_5PlainE", "i64(*void, *{0 i32}4)"},
    {"_ZN3sea5totalIJcsEEEiDpT_", "i32(char:i8, i16)"},
};

/* A private mapping of a library, which a test may damage. */
struct sample {
    int fd;
    Elf *elf;
    Dwarf *dwarf;
    struct arena arena;
    struct debug_importer importer;
    struct buffer description;
};

static void open_sample(struct sample *sample, const char *path)
{
    *sample =
        (struct sample){.fd = open(path, O_RDONLY), .importer.maker = {&model_64, &sample->arena}};
    elf_version(EV_CURRENT);
    sample->elf = elf_begin(sample->fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    sample->dwarf = dwarf_begin_elf(sample->elf, DWARF_C_READ, NULL);
    assert_non_null(sample->dwarf);
}

static void close_sample(struct sample *sample)
{
    debug_importer_clear(&sample->importer);
    arena_free(&sample->arena);
    buffer_free(&sample->description);
    dwarf_end(sample->dwarf);
    elf_end(sample->elf);
    close(sample->fd);
}

static Elf_Data *section_named(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names;
    Elf_Scn *section = NULL;
    assert_int_equal(elf_getshdrstrndx(elf, &names), 0);
    do {
        section = elf_nextscn(elf, section);
        assert_non_null(gelf_getshdr(section, header));
    } while (strcmp(elf_strptr(elf, names, header->sh_name), name) != 0);
    return elf_getdata(section, NULL);
}

static address_t address_of(struct sample *sample, const char *name)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Data *symbols = section_named(sample->elf, ".symtab", &header);
    for (int at = 0; gelf_getsym(symbols, at, &symbol); at++)
        if (!strcmp(elf_strptr(sample->elf, header.sh_link, symbol.st_name), name))
            return symbol.st_value;
    fail_msg("no symbol %s", name);
    return 0;
}

static const char *described(struct sample *sample, const char *name, address_t address)
{
    const struct prototype *prototype =
        debug_prototype(&sample->importer, sample->dwarf, name, address);
    return prototype ? describe(prototype, &sample->description) : "unknown";
}

TEST(by_address_and_by_name)
{
    const char *paths[] = {DESCRIBED "/gdwarf-4.so", DESCRIBED "/gdwarf-5.so",
                           DESCRIBED "/gsplit-dwarf.so"};
    for (size_t path = 0; path < COUNT_OF(paths); path++) {
        struct sample sample;
        open_sample(&sample, paths[path]);
        for (size_t at = 0; at < COUNT_OF(functions); at++) {
            const char *name = functions[at].name, *expected = functions[at].expected;
            assert_string_equal(described(&sample, name, address_of(&sample, name)), expected);
            assert_string_equal(described(&sample, name, 0), expected);
        }
        assert_string_equal(described(&sample, "hidden", address_of(&sample, "hidden")),
                            "i32(i32)");
        assert_string_equal(described(&sample, "hidden", 0), "unknown");
        close_sample(&sample);
    }
}

TEST(no_prototype_rather_than_a_wrong_one)
{
    struct sample sample;
    open_sample(&sample, DESCRIBED "/gdwarf-5.so");
    address_t hidden = address_of(&sample, "hidden");
    assert_string_equal(described(&sample, "hidden.lto_priv.0", hidden), "i32(i32)");
    address_t resolver = address_of(&sample, "indirect");
    assert_string_equal(described(&sample, "indirect", resolver), "unknown");
    assert_string_equal(described(&sample, "indirect.IFUNC", resolver), "*void()");
    close_sample(&sample);

    open_sample(&sample, DESCRIBED "/g1.so");
    for (size_t at = 0; at < COUNT_OF(functions); at++) {
        const char *name = functions[at].name;
        assert_string_equal(described(&sample, name, address_of(&sample, name)), "unknown");
    }
    close_sample(&sample);
}

TEST(damage_spoils_some_prototypes_only)
{
    enum { SEEDS = 400 };
    size_t kept = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct sample sample;
        GElf_Shdr header;
        open_sample(&sample, DESCRIBED "/gdwarf-5.so");
        Elf_Data *data =
            section_named(sample.elf, seed % 4 ? ".debug_info" : ".debug_abbrev", &header);
        for (uint64_t round = 0; round < 4; round++) {
            uint64_t random = hash_mix(hash_mix(0, seed), round);
            ((uint8_t *)data->d_buf)[(random >> 8) % data->d_size] = random;
        }
        for (size_t at = 0; at < COUNT_OF(functions); at++) {
            const struct prototype *prototype =
                debug_prototype(&sample.importer, sample.dwarf, functions[at].name, 0);
            assert_true(!prototype || !prototype_fault(prototype));
            kept += prototype != NULL;
        }
        close_sample(&sample);
    }
    assert_in_range(kept, SEEDS * COUNT_OF(functions) / 4, SEEDS * COUNT_OF(functions) - 1);
}

static Dwarf *give_dwarf(void *context, address_t *address)
{
    struct sample *sample = context;
    *address = address_of(sample, "say");
    return sample->dwarf;
}

TEST(files_come_first)
{
    struct sample sample;
    open_sample(&sample, DESCRIBED "/gdwarf-5.so");
    assert_int_equal(setenv("HOME", DESCRIBED, 1), 0);
    struct proto_library *library = proto_library_new_under(DESCRIBED, &model_64, NULL, NULL);
    struct proto_query query = {.name = "say", .debug_information = give_dwarf, .context = &sample};
    assert_string_equal(proto_library_function(library, &query).source, "debug information");
    query.name = "strlen";
    assert_string_equal(proto_library_function(library, &query).source, "built-in");
    proto_library_free(library);
    close_sample(&sample);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(by_address_and_by_name),
        cmocka_unit_test(no_prototype_rather_than_a_wrong_one),
        cmocka_unit_test(damage_spoils_some_prototypes_only),
        cmocka_unit_test(files_come_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
