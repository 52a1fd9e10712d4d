#include <math.h>
#include "canvas/canvas.h"

#define SIDES 4
#define TWICE(x) ((x) * 2)

typedef struct {
    double radius;
    void (*draw)(void *self);
} Circle;

struct node {
    struct node *next;
};

enum kind { ROUND, FLAT };

typedef double metres;

static int count = 0;

double square(double x);

static const char *describe(const Circle *circle)
{
    struct node *first = NULL;
    circle->draw(first);
    return "circle";
}

double area(const Circle *circle)
{
    return M_PI * square(circle->radius);
}
