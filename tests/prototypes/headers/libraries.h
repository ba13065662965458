/* The libraries other than glibc. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <crypt.h>
#include <curl/curl.h>
#include <mariadb/mysql.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/md5.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <postgresql/libpq-fe.h>
#include <sqlite3.h>
#include <unwind.h>
#include <zlib.h>
