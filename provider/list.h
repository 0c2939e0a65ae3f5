/* Circular doubly linked lists. An item's link is its first member, unless it is found with
 * BP_CONTAINER_OF. */
#ifndef PROVIDER_LIST_H
#define PROVIDER_LIST_H

#include <stdbool.h>
#include <stddef.h>

typedef struct bp_link {
    struct bp_link *next;
    struct bp_link *previous;
} bp_link;

#define BP_CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

static inline void bp_list_init(bp_link *list)
{
    list->next = list->previous = list;
}

static inline void bp_list_append(bp_link *list, bp_link *link)
{
    *link = (bp_link){list, list->previous};
    list->previous->next = link;
    list->previous = link;
}

static inline void bp_list_remove(bp_link *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    bp_list_init(link);
}

/* The item after `link`, or NULL at the end. */
static inline void *bp_list_next(const bp_link *list, const bp_link *link)
{
    return link->next == list ? NULL : link->next;
}

static inline void *bp_list_first(const bp_link *list)
{
    return bp_list_next(list, list);
}

/* Removes the first item and gives it, or NULL. */
static inline void *bp_list_take(bp_link *list)
{
    bp_link *first = list->next;
    if (first == list)
        return NULL;
    list->next = first->next;
    first->next->previous = list;
    bp_list_init(first);
    return first;
}

#endif
