#include "probe/sql_sources.h"

#include "base/buffer.h"
#include "module/loader.h"
#include "proto/parse.h"
#include "sysdeps/member_offset.h"

enum { MAX_GETTER_SIZE = 128 };

const struct plan_limits sql_limits = {.string = 1 << 20, .array = 64};

#define VECTORS(count) "array(struct(bytes[elt2], ulong), " count ")*"
#define MESSAGE "struct(hide(addr), hide(uint), " VECTORS("elt4") ", hide(ulong))*"

#define SEND "errno(long) (int, bytes[arg3], ulong, @0 +long)"
#define TLS_SEND "fails[<=0](int) (addr, bytes[arg3], int, @0 +int)"
#define TLS_SEND_EX "fails[0](int) (addr, bytes[arg3], ulong, +ulong*)"
#define READ "errno(long) (int, +bytes[retval], @0 long)"
#define RECEIVE "errno(long) (int, +bytes[retval], hide(ulong), hide(int), @0 long, @4 int)"
#define CHECKED_RECEIVE                                                                            \
    "errno(long) (int, +bytes[retval], hide(ulong), hide(ulong), hide(int), @0 long, @5 int)"

static const struct sql_function sockets[] = {
    {"send", SQL_ROLE_SEND, SEND},
    {"sendto", SQL_ROLE_SEND, SEND},
    {"sendmsg", SQL_ROLE_SEND, "errno(long) (int, " MESSAGE ", int, @0 +long)"},
    {"write", SQL_ROLE_WRITE, SEND},
    {"writev", SQL_ROLE_WRITE, "errno(long) (int, " VECTORS("arg3") ", int, @0 +long)"},
    {"recv", SQL_ROLE_RECEIVE, RECEIVE},
    {"recvfrom", SQL_ROLE_RECEIVE, RECEIVE},
    {"__recv_chk", SQL_ROLE_RECEIVE, CHECKED_RECEIVE},
    {"__recvfrom_chk", SQL_ROLE_RECEIVE, CHECKED_RECEIVE},
    {"recvmsg", SQL_ROLE_RECEIVE, "errno(long) (int, +" MESSAGE ", hide(int), @0 long, @3 int)"},
    {"read", SQL_ROLE_RECEIVE, READ},
    {"__read_chk", SQL_ROLE_RECEIVE, READ},
    {"readv", SQL_ROLE_RECEIVE, "errno(long) (int, +" VECTORS("arg3") ", hide(int), @0 long)"},
    {"close", SQL_ROLE_CLOSE, "void (int)"},
    {0},
};

static const struct sql_function tls[] = {
    {"SSL_write", SQL_ROLE_SEND, TLS_SEND},
    {"SSL_write_ex", SQL_ROLE_SEND, TLS_SEND_EX},
    {"SSL_read", SQL_ROLE_RECEIVE, "fails[<=0](int) (addr, +bytes[retval], @0 int)"},
    {"SSL_read_ex", SQL_ROLE_RECEIVE, "fails[0](int) (addr, +bytes[arg4], hide(ulong), ulong*)"},
    {"SSL_free", SQL_ROLE_CLOSE, "void (addr)"},
    {0},
};

static const struct sql_function library_sends[] = {
    {"send", SQL_ROLE_LIBRARY_SEND, "void (int, bytes[arg3], ulong)"},
    {"SSL_write", SQL_ROLE_LIBRARY_SEND, "void (addr, bytes[arg3], int)"},
    {0},
};

#define MYSQL_TEXT "bytes[arg3], hide(ulong)"
#define MYSQL_MESSAGE "string(array(char, zero(512)))"
#define MYSQL_STATE                                                                                \
    "@1 +{mysql_errno:uint}, @1 {mysql_error:" MYSQL_MESSAGE "}, @1 {mysql_field_count:uint}, "    \
    "@1 {mysql_more_results:uchar}"
#define MYSQL_STMT_STATE                                                                           \
    "@1 +{mysql_stmt_errno:uint}, @1 {mysql_stmt_error:" MYSQL_MESSAGE "}, "                       \
    "@1 {mysql_stmt_field_count:uint}"

/* A module is searched for a table's functions if it has one of the first two. */
static const struct sql_function mysql[] = {
    {"mysql_real_query", SQL_ROLE_MYSQL_QUERY, "int (addr, " MYSQL_TEXT ", " MYSQL_STATE ")"},
    {"mysql_close", SQL_ROLE_MYSQL_CLOSE, "void (addr)"},
    {"mysql_query", SQL_ROLE_MYSQL_QUERY, "int (addr, string, " MYSQL_STATE ")"},
    {"mysql_send_query", SQL_ROLE_MYSQL_SEND, "int (addr, " MYSQL_TEXT ", " MYSQL_STATE ")"},
    {"mysql_read_query_result", SQL_ROLE_MYSQL_READ, "uchar (addr, " MYSQL_STATE ")"},
    {"mysql_next_result", SQL_ROLE_MYSQL_READ, "int (addr, " MYSQL_STATE ")"},
    {"mysql_store_result", SQL_ROLE_MYSQL_STORE, "addr (addr, " MYSQL_STATE ")"},
    {"mysql_use_result", SQL_ROLE_MYSQL_USE, "void (addr)"},
    {"mysql_real_query_nonblocking", SQL_ROLE_MYSQL_POLL_QUERY,
     "int (addr, " MYSQL_TEXT ", " MYSQL_STATE ")"},
    {"mysql_store_result_nonblocking", SQL_ROLE_MYSQL_POLL_STORE, "int (addr, " MYSQL_STATE ")"},
    {"mysql_stmt_prepare", SQL_ROLE_MYSQL_PREPARE,
     "int (addr, " MYSQL_TEXT ", " MYSQL_STMT_STATE ")"},
    {"mysql_stmt_execute", SQL_ROLE_MYSQL_EXECUTE,
     "int (addr, @1 {mysql_stmt_param_count:uint}, " MYSQL_STMT_STATE ")"},
    {"mariadb_stmt_execute_direct", SQL_ROLE_MYSQL_EXECUTE_TEXT,
     "int (addr, string[arg3], hide(long), " MYSQL_STMT_STATE ")"},
    {"mysql_stmt_store_result", SQL_ROLE_MYSQL_STORE_ROWS, "int (addr, " MYSQL_STMT_STATE ")"},
    {"mysql_stmt_close", SQL_ROLE_MYSQL_CLOSE, "void (addr)"},
    {0},
};

#define PQ_STATUS "{PQresultStatus:int} "
#define PQ_MESSAGE ", @0 +{PQresultErrorMessage:string[512]})"
#define PQ_ARRAYS "array(string, arg3)*, array(int, arg3)*, array(int, arg3)*"
#define PQ_PARAMS                                                                                  \
    "(addr, string, hide(int), array(uint, arg3)*, " PQ_ARRAYS ", @5 array(bytes[16], arg3)*"
#define PQ_PREPARED "(addr, string, int, " PQ_ARRAYS ", @4 array(bytes[16], arg3)*"
#define PQ_PREPARE "(addr, string, string, hide(int), array(uint, arg4)*"

static const struct sql_function libpq[] = {
    {"PQgetResult", SQL_ROLE_PQ_RESULT, PQ_STATUS "(addr" PQ_MESSAGE},
    {"PQfinish", SQL_ROLE_PQ_FINISH, "void (addr)"},
    {"PQreset", SQL_ROLE_PQ_FINISH, "void (addr)"},
    {"PQexec", SQL_ROLE_PQ_EXEC, PQ_STATUS "(addr, string" PQ_MESSAGE},
    {"PQexecParams", SQL_ROLE_PQ_EXEC, PQ_STATUS PQ_PARAMS PQ_MESSAGE},
    {"PQexecPrepared", SQL_ROLE_PQ_EXEC_PREPARED, PQ_STATUS PQ_PREPARED PQ_MESSAGE},
    {"PQprepare", SQL_ROLE_PQ_PREPARE, PQ_STATUS PQ_PREPARE PQ_MESSAGE},
    {"PQsendQuery", SQL_ROLE_PQ_SEND, "int (addr, string)"},
    {"PQsendQueryParams", SQL_ROLE_PQ_SEND, "int " PQ_PARAMS ")"},
    {"PQsendQueryPrepared", SQL_ROLE_PQ_SEND_PREPARED, "int " PQ_PREPARED ")"},
    {"PQsendPrepare", SQL_ROLE_PQ_SEND_PREPARE, "int " PQ_PREPARE ")"},
    {"PQsendDescribePrepared", SQL_ROLE_PQ_SEND_OTHER, "int (addr)"},
    {"PQsendDescribePortal", SQL_ROLE_PQ_SEND_OTHER, "int (addr)"},
    {"PQsendClosePrepared", SQL_ROLE_PQ_SEND_OTHER, "int (addr)"},
    {"PQsendClosePortal", SQL_ROLE_PQ_SEND_OTHER, "int (addr)"},
    {0},
};

#define SQLITE_PREPARE "int (addr, string[arg3], hide(int), +addr*, addr*, @2 addr)"

static const struct sql_function sqlite[] = {
    {"sqlite3_step", SQL_ROLE_SQLITE_STEP,
     "int (addr, @1 {sqlite3_sql:string}, @1 {sqlite3_data_count:ulong})"},
    {"sqlite3_finalize", SQL_ROLE_SQLITE_FINALIZE, "void (addr)"},
    {"sqlite3_reset", SQL_ROLE_SQLITE_RESET, "void (addr)"},
    {"sqlite3_exec", SQL_ROLE_SQLITE_EXEC, "int (addr, string)"},
    {"sqlite3_prepare", SQL_ROLE_SQLITE_PREPARE, SQLITE_PREPARE},
    {"sqlite3_prepare_v2", SQL_ROLE_SQLITE_PREPARE, SQLITE_PREPARE},
    {"sqlite3_prepare_v3", SQL_ROLE_SQLITE_PREPARE,
     "int (addr, string[arg3], hide(int), hide(uint), +addr*, addr*, @2 addr)"},
    {0},
};

#define SQLITE_BIND(value) SQL_ROLE_SQLITE_BIND, "void (addr, int" value ")"

static const struct sql_function sqlite_values[] = {
    {"sqlite3_bind_int64", SQLITE_BIND(", int64")},
    {"sqlite3_bind_text", SQLITE_BIND(", string[arg4], hide(int)")},
    {"sqlite3_bind_int", SQLITE_BIND(", int")},
    {"sqlite3_bind_double", SQLITE_BIND(", double")},
    {"sqlite3_bind_text64", SQLITE_BIND(", bytes[arg4], hide(uint64)")},
    {"sqlite3_bind_text16", SQLITE_BIND(", addr")},
    {"sqlite3_bind_blob", SQLITE_BIND(", bytes[arg4], hide(int)")},
    {"sqlite3_bind_blob64", SQLITE_BIND(", bytes[arg4], hide(uint64)")},
    {"sqlite3_bind_value", SQLITE_BIND(", addr")},
    {"sqlite3_bind_zeroblob", SQLITE_BIND(", hide(int), @1 addr")},
    {"sqlite3_bind_null", SQLITE_BIND("")},
    {"sqlite3_clear_bindings", SQL_ROLE_SQLITE_CLEAR, "void (addr)"},
    {0},
};

static bool find_function(const struct module *module, const char *name, struct elf_symbol *symbol)
{
    return elf_find_symbol(module->image, name, false, symbol) && symbol->is_function &&
           !symbol->is_ifunc;
}

static bool defines(const struct module *module, const struct sql_function *table)
{
    struct elf_symbol symbol;
    return find_function(module, table[0].name, &symbol) ||
           find_function(module, table[1].name, &symbol);
}

static void add_table(const struct module *module, const struct sql_function *table,
                      sql_definition_list *list)
{
    struct elf_symbol symbol;
    for (bool has_any = defines(module, table); has_any && table->name; table++)
        if (find_function(module, table->name, &symbol))
            VECTOR_PUSH(list, (struct sql_definition){table, symbol});
}

/* The C library and OpenSSL only carry the traffic of others. */
enum sql_importer sql_importer_of(const struct module *module, enum sql_needs needs)
{
    struct elf_symbol symbol;
    if (!needs || module->is_vdso || module->is_ours || defines(module, libpq))
        return SQL_IMPORTS_NONE;
    if (defines(module, mysql))
        return needs == SQL_NEEDS_VALUES ? SQL_IMPORTS_LIBRARY : SQL_IMPORTS_NONE;
    bool carries = elf_find_export(module->image, "BIO_write", &symbol) ||
                   elf_find_export(module->image, "SSL_write", &symbol) ||
                   elf_find_export(module->image, "sqlite3_step", &symbol);
    return carries && !module->is_main ? SQL_IMPORTS_NONE : SQL_IMPORTS_TRAFFIC;
}

sql_definition_list sql_definitions(const struct module *module, enum sql_needs needs)
{
    sql_definition_list list = {0};
    if (!needs || module->is_vdso || module->is_ours)
        return list;
    add_table(module, mysql, &list);
    add_table(module, libpq, &list);
    add_table(module, sqlite, &list);
    if (needs == SQL_NEEDS_VALUES)
        add_table(module, sqlite_values, &list);
    /* What is linked into the program is not imported. */
    if (module->is_main && sql_importer_of(module, needs) == SQL_IMPORTS_TRAFFIC) {
        add_table(module, tls, &list);
        if (module_is_static(module))
            add_table(module, sockets, &list);
    }
    return list;
}

static const struct sql_function *find_in(const struct sql_function *table, const char *name)
{
    for (; table->name; table++)
        if (*table->name == *name && !strcmp(table->name, name))
            return table;
    return NULL;
}

const struct sql_function *sql_import(enum sql_importer importer, const char *name)
{
    if (importer != SQL_IMPORTS_TRAFFIC)
        return importer == SQL_IMPORTS_LIBRARY ? find_in(library_sends, name) : NULL;
    const struct sql_function *function = find_in(sockets, name);
    return function ? function : find_in(tls, name);
}

/* Takes "{GETTER:TYPE}", and returns what follows it. */
static const char *add_member(const char *at, const struct module *home, const struct abi *abi,
                              struct buffer *text)
{
    const char *colon = strchr(at, ':'), *end = strchr(at, '}');
    char *getter = alloc_substring(at + 1, colon - at - 1);
    struct elf_symbol symbol;
    uint32_t offset = 0;
    if (find_function(home, getter, &symbol)) {
        struct code code = module_code(home, symbol.address + home->bias,
                                       symbol.size ? symbol.size : MAX_GETTER_SIZE);
        offset = member_offset(abi, &code);
    }
    free(getter);
    if (offset)
        buffer_add_format(text, "struct(hide(array(char, %u)), %.*s)*", offset,
                          (int)(end - colon - 1), colon + 1);
    else
        buffer_add_text(text, "addr");
    return end + 1;
}

struct error *sql_prototype(const struct sql_function *function, const struct module *home,
                            const struct abi *abi, struct arena *arena,
                            const struct prototype **prototype)
{
    struct buffer text = {0};
    uint32_t views[PROTOTYPE_MAX_PARAMETERS];
    size_t view_count = 0;
    const char *parameters = strstr(function->prototype, " (");
    for (const char *at = function->prototype; *at;) {
        buffer_add_text(&text, at == parameters ? " f" : "");
        if (*at == '{') {
            at = add_member(at, home, abi, &text);
        } else if (*at == '@') {
            views[view_count++] = at[1] == '0' ? VIEW_OF_RESULT : (uint32_t)(at[1] - '0');
            at += strlen("@1 ");
        } else {
            buffer_add_char(&text, *at++);
        }
    }
    struct error *error = prototype_parse(buffer_text(&text), abi->model, arena, prototype);
    buffer_free(&text);
    for (size_t i = 0; !error && i < view_count; i++) {
        size_t index = (*prototype)->parameter_count - view_count + i;
        ((struct parameter *)(*prototype)->parameters)[index].view_of = views[i];
    }
    return error;
}
