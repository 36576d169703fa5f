/* Loses a block at the end of each of 59,049 paths through thin functions. */
#include <stdlib.h>

static void *volatile sink;

static void layer0(void)
{
    sink = malloc(1);
}

#define LAYER(name, inner) \
    static void name(void) \
    {                      \
        inner();           \
        inner();           \
        inner();           \
    }

LAYER(layer1, layer0)
LAYER(layer2, layer1)
LAYER(layer3, layer2)
LAYER(layer4, layer3)
LAYER(layer5, layer4)
LAYER(layer6, layer5)
LAYER(layer7, layer6)
LAYER(layer8, layer7)
LAYER(layer9, layer8)
LAYER(layer10, layer9)

int main(void)
{
    layer10();
    return 0;
}
