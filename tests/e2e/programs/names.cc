// C++ names and types, for -C and for prototypes from debug information.
#include <map>
#include <string>

namespace app
{
class Point
{
    int x, y;

  public:
    virtual ~Point() = default;
    int sum() const;
};

int Point::sum() const
{
    return x + y;
}

int parse_number(int digit)
{
    return digit * digit;
}

std::size_t parse_text(const std::string &text, std::map<std::string, Point> &points)
{
    return points[text].sum() + text.size();
}

int render(const char *text, bool bold)
{
    return text[0] + bold;
}
} // namespace app

int main()
{
    std::map<std::string, app::Point> points;
    bool right = app::parse_number(4) == 16 && app::parse_text("abc", points) == 3;
    return right && app::render("A", true) == 66 ? 0 : 1;
}
