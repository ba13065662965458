/* Functions whose prototypes are in debug information alone. */
enum tide { EBB, FLOOD };
struct place {
    short row;
    double height;
};

double describe(enum tide tide, const char *name, const struct place *place, unsigned char code)
{
    return tide + name[0] + place->height + code;
}

int main(void)
{
    return describe(FLOOD, "A", &(struct place){3, 0.5}, 0) != 66.5;
}
