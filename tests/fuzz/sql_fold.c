/* Folding keeps its bounds for any bytes, in every dialect. */
#include "sql/fold.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (enum sql_dialect dialect = 0; dialect < SQL_DIALECTS; dialect++) {
        struct buffer out = {0};
        sql_has_verb(dialect, (const char *)data, size);
        sql_fold(dialect, (const char *)data, size, &out);
        if (out.size > 2 * size || strlen(buffer_text(&out)) != out.size)
            abort();
        buffer_free(&out);
    }
    return 0;
}
