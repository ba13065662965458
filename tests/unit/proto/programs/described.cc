// Functions whose prototypes test_debug.c reads from debug information.
#include <string>
#include <string_view>

namespace sea
{
struct Plain {
    Plain() = default;
    Plain(const Plain &) = default;
    static int count;
    int value;
};

struct Owner {
    explicit Owner(short start);
    ~Owner();
    long sum(const Plain &other) const;
    int value;
};

struct Holder : Plain {
    Owner owners[1];
};

struct Pinned {
    Pinned(const Pinned &) = delete;
    int value;
};

Owner::Owner(short start) : value(start)
{
}

Owner::~Owner()
{
    value = 0;
}

long Owner::sum(const Plain &other) const
{
    return value + other.value;
}

template <typename... Values> int total(Values... values)
{
    return (values + ...);
}

template int total(char, short);

extern "C" int classes(Plain plain, Owner owner, Holder holder, Pinned pinned)
{
    return plain.value + owner.value + holder.value + pinned.value;
}

extern "C" int texts(const std::string &owned, std::string_view view)
{
    return owned[0] + view[0];
}
} // namespace sea
