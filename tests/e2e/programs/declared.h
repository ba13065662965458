/* C that the prototype language lacks, for --header. */
#include <stddef.h>
#include <stdint.h>

typedef unsigned char boatChar;
typedef const char label;
typedef struct boat {
    unsigned afloat : 1;
    char name[sizeof(long) * 2];
} boat, *boat_handle;
typedef struct {
    int x;
    double y;
} position;
typedef struct __attribute__((packed)) {
    char tag;
    int count;
} tight;
typedef enum { CALM = 'c', STORM = ';' } weather;
typedef enum { MAIN = 1 << 0, JIB = (int)(1U << 1) } sails;
typedef enum { SIZED = sizeof(int) } computed;

static inline int twice(int number)
{
    return number + number + '}' - '}';
}

boat_handle boat_open(const boatChar *name, label *flag) __attribute__((warn_unused_result));
boatChar *(boat_name)(const boat *string);
position boat_move(boat *self, position to, weather, sails, computed);
int boat_load(const uint8_t *data, size_t size), boat_hold(const char *name, size_t size);
unsigned char *boat_digest(char *out, int *count);
int boat_log(const char *format, ...) __attribute__((format(printf, 1, 2)));
int boat_list(const char *attribute, ...);
int boat_old(int) __asm__("boat_new");
int boat_pack(tight);
