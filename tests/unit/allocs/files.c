#include "files.h"

#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

enum { CHURN_BLOCKS = 300 };

int file_new(void)
{
    int fd = memfd_create("allocs", MFD_CLOEXEC);
    assert_true(fd >= 0);
    return fd;
}

void file_start(struct allocs_writer *writer)
{
    allocs_writer_start(writer, file_new(), ZSTD_createCCtx(), &(struct allocs_header){0}, 0);
}

int file_finish(struct allocs_writer *writer)
{
    allocs_writer_finish(writer, 0);
    assert_int_equal(writer->output.failure, 0);
    ZSTD_freeCCtx(writer->compressor);
    allocs_writer_free(writer);
    return writer->output.fd;
}

struct allocs_reader *file_read(int fd)
{
    struct allocs_reader *reader = NULL;
    lseek(fd, 0, SEEK_SET);
    assert_null(allocs_reader_open(fd, &reader));
    return reader;
}

void file_add_churn(struct allocs_writer *writer, size_t calls, uint32_t threads, uint64_t largest)
{
    uint32_t blocks[CHURN_BLOCKS] = {0};
    for (size_t i = 0; i < calls; i++) {
        uint64_t dice = hash_mix(hash_mix(1, i), 0);
        uint32_t *block = &blocks[dice % CHURN_BLOCKS];
        struct allocs_request request = {ALLOCS_MALLOC, 0, (dice >> 20) % largest, 0};
        allocs_write_context(writer, (dice >> 12) % threads, i * 100);
        if (!*block) {
            *block = allocs_write_allocate(writer, &request, false) + 1;
        } else if ((dice >> 50) % 64 == 0) {
            request.function = ALLOCS_REALLOC;
            allocs_write_resize(writer, &request, *block - 1);
        } else {
            allocs_write_release(writer, ALLOCS_FREE, *block - 1);
            *block = 0;
        }
        if (i % 5000 == 4999)
            allocs_write_thread_end(writer);
    }
}
