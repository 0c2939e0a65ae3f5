#include "tests/pgo/text_profile.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"

static int compare_records(const void *left_item, const void *right_item)
{
    const text_record *left = left_item;
    const text_record *right = right_item;
    return left->offset != right->offset ? BP_COMPARE(left->offset, right->offset)
                                         : BP_COMPARE(left->other, right->other);
}

static bool is_edge(uint32_t kind)
{
    return kind == 385 || kind == 386;
}

static void read_records(const char *entry, text_method *method)
{
    BP_ARRAY(text_record) records = {0};
    for (const char *next = entry; (next = strstr(next, "\nSchema ")); next++) {
        text_record record;
        if (sscanf(next, " Schema InstrumentationKind %u ILOffset %u Count 1 Other %u %u",
                   &record.kind, &record.offset, &record.other, &record.count) == 4 &&
            (record.kind == 65 || record.kind == 66 || is_edge(record.kind)))
            *bp_array_push(&records) = record;
    }
    bp_array_sort(&records, compare_records);
    method->records = records.count > 0 ? test_keep(records.items) : NULL;
    method->record_count = records.count;
}

text_profile text_profile_read(const char *path)
{
    char *text = test_read_file(path, NULL);
    assert_contains(text, "*** END PGO Data ***");
    BP_ARRAY(text_method) methods = {0};
    for (char *entry = strstr(text, "\n@@@"), *next; entry; entry = next) {
        if ((next = strstr(entry + 1, "\n@@@")))
            *next = '\0';
        text_method *method = bp_array_push(&methods);
        ck_assert_int_eq(sscanf(entry + 1, "@@@ codehash %x methodhash %x", &method->code_hash,
                                &method->method_hash),
                         2);
        const char *name = strstr(entry + 1, "MethodName: ") + strlen("MethodName: ");
        method->name = test_format("%.*s", (int)strcspn(name, "\n"), name);
        read_records(entry + 1, method);
    }
    ck_assert_uint_eq(strtoul(strstr(text, "max index = ") + strlen("max index = "), NULL, 10),
                      methods.count);
    return (text_profile){test_keep(methods.items), methods.count};
}

const text_method *text_profile_find(text_profile profile, const text_method *with_same_hashes)
{
    for (size_t i = 0; i < profile.count; i++) {
        if (profile.methods[i].code_hash == with_same_hashes->code_hash &&
            profile.methods[i].method_hash == with_same_hashes->method_hash)
            return &profile.methods[i];
    }
    return NULL;
}

const text_record *text_method_find(const text_method *method, const text_record *at_same_place)
{
    for (size_t i = 0; i < method->record_count; i++) {
        if (compare_records(&method->records[i], at_same_place) == 0)
            return &method->records[i];
    }
    return NULL;
}

const text_method *text_profile_named(text_profile profile, const char *name)
{
    for (size_t i = 0; i < profile.count; i++) {
        if (strcmp(profile.methods[i].name, name) == 0)
            return &profile.methods[i];
    }
    ck_abort_msg("the profile has no method %s", name);
    return NULL;
}

char *text_method_counts(const text_method *method)
{
    bp_buffer text = {0};
    for (size_t i = 0; i < method->record_count; i++) {
        const text_record *record = &method->records[i];
        bp_buffer_printf(&text, "%s%u", i > 0 ? " " : "", record->offset);
        if (is_edge(record->kind))
            bp_buffer_printf(&text, ">%u", record->other);
        bp_buffer_printf(&text, ":%u", record->count);
    }
    return test_keep(bp_buffer_take_text(&text));
}
