/* pipelines MARIADB_SOCKET POSTGRESQL_FOLDER: uses the client libraries' functions that do not
 * block. */
#include <mariadb/mysql.h>
#include <poll.h>
#include <postgresql/libpq-fe.h>
#include <stdlib.h>
#include <string.h>

static void check(int holds)
{
    if (!holds)
        abort();
}

static int wait_for(MYSQL *db)
{
    poll(&(struct pollfd){.fd = mysql_get_socket(db), .events = POLLIN}, 1, -1);
    return MYSQL_WAIT_READ;
}

static void use_mariadb(const char *socket)
{
    static const char query[] = "SELECT sleep(0.05)";
    MYSQL *db = mysql_init(NULL);
    MYSQL_RES *rows;
    int failed;
    mysql_options(db, MYSQL_OPT_NONBLOCK, NULL);
    check(mysql_real_connect(db, NULL, "root", "", NULL, 0, socket, CLIENT_MULTI_STATEMENTS) == db);
    for (int waits = mysql_real_query_start(&failed, db, query, strlen(query)); waits;)
        waits = mysql_real_query_cont(&failed, db, wait_for(db));
    for (int waits = mysql_store_result_start(&rows, db); waits;)
        waits = mysql_store_result_cont(&rows, db, wait_for(db));
    mysql_free_result(rows);

    /* The server also sleeps between the calls, which is not the statement's time. */
    check(!failed && !mysql_query(db, "SELECT 1; SELECT sleep(0.1)"));
    do
        mysql_free_result(mysql_store_result(db));
    while (!mysql_next_result(db));
    mysql_close(db);
}

static void use_libpq(const char *folder)
{
    PGconn *db = PQsetdbLogin(folder, NULL, NULL, NULL, "postgres", "postgres", NULL);
    check(PQenterPipelineMode(db));
    PQsendQueryParams(db, "SELECT pg_sleep(0.05)", 0, NULL, NULL, NULL, NULL, 0);
    PQsendQueryParams(db, "SELECT 1 / $1", 1, &(Oid){23}, &(const char *){"\0\0\0"}, &(int){4},
                      &(int){1}, 0);
    PQsendQueryParams(db, "SELECT 3", 0, NULL, NULL, NULL, NULL, 0);
    PQpipelineSync(db);
    PQsendPrepare(db, "name", "SELECT $1::text", 0, NULL);
    PQsendQueryPrepared(db, "name", 1, &(const char *){NULL}, NULL, NULL, 0);
    PQpipelineSync(db);
    for (int syncs = 0; syncs < 2;) {
        PGresult *result = PQgetResult(db);
        syncs += PQresultStatus(result) == PGRES_PIPELINE_SYNC;
        PQclear(result);
    }
    PQfinish(db);
}

int main(int argc, char **argv)
{
    check(argc == 3);
    use_mariadb(argv[1]);
    use_libpq(argv[2]);
}
