#include "sql/fold.h"

#include "sql/token.h"

/* Lists that are nested deeper are not folded. */
enum { MAX_DEPTH = 64 };

/* A stretch of the output. */
struct piece {
    size_t start, end;
};

/* What is between two brackets, or the whole statement. */
struct list {
    size_t bracket;
    struct piece first; /* element; its end is 0 until that is known */
    size_t element;     /* where the present one starts */
    bool is_varied;
    struct piece last_inner; /* the list that was last closed in this one, with its brackets */
};

struct folder {
    struct buffer *out;
    size_t start;
    struct sql_token previous;
    struct list lists[MAX_DEPTH + 1];
    size_t depth;
};

static bool is_mark(const struct sql_token *token, const char *marks)
{
    return token->kind == SQL_TOKEN_MARK && strchr(marks, *token->text);
}

static bool are_equal(const struct buffer *out, struct piece a, struct piece b)
{
    return a.end - a.start == b.end - b.start &&
           !memcmp(out->bytes + a.start, out->bytes + b.start, a.end - a.start);
}

/* Then a sign belongs to the number after it. */
static bool expects_operand(const struct sql_token *previous)
{
    return previous->kind == SQL_TOKEN_END ||
           (previous->kind == SQL_TOKEN_MARK && !is_mark(previous, ")]")) ||
           sql_token_is_among(previous, " SELECT WHERE AND OR NOT BETWEEN CASE WHEN THEN ELSE "
                                        "LIMIT OFFSET BY ON HAVING INTERVAL DEFAULT ");
}

static bool is_constant(const struct sql_token *token, const struct sql_token *previous)
{
    return sql_token_is_among(token, " NULL TRUE FALSE ") &&
           !sql_token_is_among(previous, " IS NOT ");
}

static struct sql_token next_folded(struct folder *folder, struct sql_lexer *lexer)
{
    struct sql_token token = sql_next_token(lexer);
    if (is_mark(&token, "+-") && lexer->at < lexer->end && *lexer->at >= '0' && *lexer->at <= '9' &&
        expects_operand(&folder->previous)) {
        struct sql_lexer ahead = *lexer;
        if (sql_next_token(&ahead).kind == SQL_TOKEN_VALUE) {
            *lexer = ahead;
            token.kind = SQL_TOKEN_VALUE;
        }
    }
    if (is_constant(&token, &folder->previous))
        token.kind = SQL_TOKEN_VALUE;
    return token;
}

static void end_element(struct folder *folder)
{
    if (folder->depth > MAX_DEPTH)
        return;
    struct list *list = &folder->lists[folder->depth];
    struct piece element = {MIN(list->element, folder->out->size), folder->out->size};
    if (!list->first.end)
        list->first = element;
    else if (!list->is_varied)
        list->is_varied = !are_equal(folder->out, list->first, element);
    list->element = element.end + strlen(", ");
}

static void open_list(struct folder *folder)
{
    size_t at = folder->out->size;
    if (++folder->depth <= MAX_DEPTH)
        folder->lists[folder->depth] = (struct list){.bracket = at - 1, .element = at};
}

static void close_list(struct folder *folder, char bracket)
{
    struct buffer *out = folder->out;
    end_element(folder);
    if (folder->depth-- > MAX_DEPTH) {
        buffer_add_char(out, bracket);
        return;
    }
    struct list *list = &folder->lists[folder->depth + 1], *outer = list - 1;
    if (!list->is_varied && list->first.end > list->first.start &&
        out->bytes[list->first.start] == '?')
        out->size = list->first.end;
    buffer_add_char(out, bracket);

    /* The rows of an INSERT: "(?), (?)". */
    struct piece whole = {list->bracket, out->size}, last = outer->last_inner;
    if (last.end && last.end + 2 == whole.start && out->bytes[last.end] == ',' &&
        are_equal(out, last, whole)) {
        out->size = last.end;
        outer->is_varied = true; /* its elements are gone, so it is left as it is */
    } else {
        outer->last_inner = whole;
    }
}

static void add_token(struct folder *folder, const struct sql_token *token)
{
    struct buffer *out = folder->out;
    bool is_tight = is_mark(token, ",)];") || is_mark(&folder->previous, "([");
    if (out->size > folder->start && !is_tight &&
        (token->after_space || is_mark(&folder->previous, ",")))
        buffer_add_char(out, ' ');

    if (is_mark(token, ","))
        end_element(folder);
    if (token->kind == SQL_TOKEN_VALUE) {
        buffer_add_char(out, '?');
    } else if (is_mark(token, ")]") && folder->depth) {
        close_list(folder, *token->text);
    } else {
        size_t size = strnlen(token->text, token->size);
        buffer_add(out, token->text, size);
    }
    if (is_mark(token, "(["))
        open_list(folder);
}

void sql_fold(enum sql_dialect dialect, const char *text, size_t size, struct buffer *out)
{
    struct sql_lexer lexer = {dialect, text, text + size};
    struct folder folder = {.out = out, .start = out->size, .lists[0].is_varied = true};
    for (struct sql_token token; (token = next_folded(&folder, &lexer)).kind != SQL_TOKEN_END;) {
        add_token(&folder, &token);
        folder.previous = token;
    }
    while (out->size > folder.start && out->bytes[out->size - 1] == ';')
        out->size--;
}

bool sql_has_verb(enum sql_dialect dialect, const char *text, size_t size)
{
    struct sql_lexer lexer = {dialect, text, text + size};
    struct sql_token token;
    do
        token = sql_next_token(&lexer);
    while (is_mark(&token, "("));
    return sql_token_is_among(
        &token, " SELECT INSERT UPDATE DELETE REPLACE MERGE WITH VALUES TABLE CALL DO BEGIN START "
                "COMMIT END ROLLBACK ABORT SAVEPOINT RELEASE SET RESET SHOW USE CREATE ALTER DROP "
                "RENAME TRUNCATE GRANT REVOKE LOCK UNLOCK PREPARE EXECUTE DEALLOCATE DECLARE FETCH "
                "MOVE CLOSE COPY LOAD EXPLAIN DESCRIBE ANALYZE OPTIMIZE VACUUM REINDEX CLUSTER "
                "REFRESH FLUSH CHECK CHECKPOINT LISTEN NOTIFY DISCARD XA ");
}
