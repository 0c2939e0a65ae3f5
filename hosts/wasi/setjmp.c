/* What LLVM 14 calls in place of setjmp() and longjmp(). It allocates a table in each activation of
 * a function that calls setjmp(), which is used here only for its address. */
#include <setjmp.h>

enum { LONGJMP_TAG = 1 };

static int second_result;

int getTempRet0(void)
{
    return second_result;
}

void setTempRet0(int value)
{
    second_result = value;
}

void *saveSetjmp(struct jump_place *place, int label, void *table, int table_size)
{
    *place = (struct jump_place){place, table, label};
    setTempRet0(table_size);
    return table;
}

/* Gives 0 if the jump is for another activation. */
int testSetjmp(const struct jump_place *place, const void *table, int table_size)
{
    (void)table_size;
    return place->activation == table ? place->label : 0;
}

void __wasm_longjmp(struct jump_place *place, int value)
{
    static struct {
        struct jump_place *place;
        int value;
    } thrown;
    thrown.place = place;
    thrown.value = value ? value : 1;
    __builtin_wasm_throw(LONGJMP_TAG, &thrown);
}
