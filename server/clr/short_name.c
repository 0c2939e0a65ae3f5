#include "server/clr/short_name.h"

#include <ctype.h>
#include <string.h>

#include "base/array.h"

#define MOST_PARTS 32
#define MOST_NESTING 8
#define SEPARATORS ".+/"

typedef struct {
    const char *start, *end;
} span;

/* A name cut at its outermost separators. The last part is the method's. */
typedef struct {
    span parts[MOST_PARTS];
    size_t count;
} dotted_name;

static size_t size_of(span text)
{
    return (size_t)(text.end - text.start);
}

static bool starts_with(span text, const char *prefix)
{
    return size_of(text) >= strlen(prefix) && memcmp(text.start, prefix, strlen(prefix)) == 0;
}

static bool equals(span text, const char *other)
{
    return size_of(text) == strlen(other) && starts_with(text, other);
}

static void put(bp_buffer *text, span more)
{
    bp_buffer_put(text, more.start, size_of(more));
}

/* The first of the characters that stands outside all brackets, or the end. */
static const char *find_outermost(span text, const char *characters)
{
    int depth = 0;
    for (const char *next = text.start; next < text.end; next++) {
        if ((*next | ' ') >= 'a' && (*next | ' ') <= 'z') /* none is sought, and most are these */
            continue;
        if (depth <= 0 && strchr(characters, *next))
            return next;
        depth += (strchr("<[(", *next) != NULL) - (strchr(">])", *next) != NULL);
    }
    return text.end;
}

/* ---- Types ---- */

static span keyword_for(span type)
{
    static const char *const keywords[][2] = {
        {"Boolean", "bool"},        {"Char", "char"},
        {"wchar", "char"},          {"SByte", "sbyte"},
        {"int8", "sbyte"},          {"Byte", "byte"},
        {"Int16", "short"},         {"int16", "short"},
        {"UInt16", "ushort"},       {"uint16", "ushort"},
        {"Int32", "int"},           {"int32", "int"},
        {"UInt32", "uint"},         {"Int64", "long"},
        {"int64", "long"},          {"UInt64", "ulong"},
        {"Single", "float"},        {"float32", "float"},
        {"single", "float"},        {"Double", "double"},
        {"float64", "double"},      {"Decimal", "decimal"},
        {"String", "string"},       {"Object", "object"},
        {"__Canon", "T"},           {"T_REF", "T"},
        {"unsigned int8", "byte"},  {"unsigned int16", "ushort"},
        {"unsigned int32", "uint"}, {"unsigned int64", "ulong"}};
    for (size_t index = 0; index < BP_COUNT_OF(keywords); index++)
        if (equals(type, keywords[index][0]))
            return (span){keywords[index][1], strchr(keywords[index][1], 0)};
    return type;
}

static span without_namespace(span type)
{
    for (const char *next; (next = find_outermost(type, SEPARATORS)) < type.end;)
        type.start = next + 1;
    return type;
}

static void put_type_list(bp_buffer *text, span list, int nesting);
static void put_member(bp_buffer *text, span name, clr_name_detail detail, int nesting);
static bool is_state_machine(span type);

/* "Ring`1[System.Int32]" and "Ring`1<int32>" become "Ring<int>", and "Ring`1" "Ring<>". */
static void put_type_part(bp_buffer *text, span part, bool as_keyword, int nesting)
{
    span plain = {part.start, part.start};
    while (plain.end < part.end && (plain.end == part.start || !strchr("`<[&*", *plain.end)))
        plain.end++;
    put(text, as_keyword ? keyword_for(plain) : plain);
    span rest = {plain.end, part.end};
    bool generic = starts_with(rest, "`");
    for (rest.start += generic; generic && rest.start < rest.end && isdigit((uint8_t)*rest.start);)
        rest.start++;
    if (size_of(rest) > 2 && strchr("<[", *rest.start) && !strchr("],", rest.start[1])) {
        span list = {rest.start + 1, rest.end};
        list.end = find_outermost(list, ">]");
        bp_buffer_put_u8(text, '<');
        put_type_list(text, list, nesting + 1);
        bp_buffer_put_u8(text, '>');
        rest.start = list.end + (list.end < rest.end);
    } else if (generic) {
        bp_buffer_put_text(text, "<>");
    }
    put(text, rest);
}

static void put_type(bp_buffer *text, span type, int nesting)
{
    static const char *const noise[] = {" ", "value ", "class "};
    for (size_t index = 0; index < BP_COUNT_OF(noise); index++)
        type.start += starts_with(type, noise[index]) ? strlen(noise[index]) : 0;
    if (size_of(type) > 1 && type.end[-1] == '&') {
        bp_buffer_put_text(text, "ref ");
        type.end--;
    }
    if (starts_with(type, "pMT:") || nesting > MOST_NESTING) {
        bp_buffer_put_u8(text, '?'); /* in generated code the runtime gives only an address */
    } else if (starts_with(type, "!")) {
        bp_buffer_put_u8(text, 'T');
        while (type.start < type.end && strchr("!0", *type.start))
            type.start++;
        put(text, type);
    } else if (is_state_machine(without_namespace(type))) {
        put_member(text, without_namespace(type), CLR_NAME_BRIEF, nesting + 1);
    } else {
        put_type_part(text, without_namespace(type), true, nesting);
    }
}

static void put_type_list(bp_buffer *text, span list, int nesting)
{
    while (list.start < list.end) {
        const char *comma = find_outermost(list, ",");
        put_type(text, (span){list.start, comma}, nesting);
        bp_buffer_put_text(text, comma < list.end ? ", " : "");
        list.start = comma + 1;
    }
}

/* ---- What the compiler generated ---- */

/* The compiler names what it makes of a member "<MEMBER>SUFFIX". MEMBER may be such a name too. */
static bool split_generated(span name, span *member, span *suffix)
{
    if (!starts_with(name, "<"))
        return false;
    *member = (span){name.start + 1, find_outermost((span){name.start + 1, name.end}, ">")};
    *suffix = (span){member->end + 1, name.end};
    return member->end < name.end;
}

static void put_member(bp_buffer *text, span name, clr_name_detail detail, int nesting)
{
    span member, suffix;
    if (nesting > MOST_NESTING || !split_generated(name, &member, &suffix)) {
        put_type_part(text, name, false, nesting);
        return;
    }
    put_member(text, member, detail, nesting + 1);
    span own = {suffix.start + strlen("b__"), find_outermost(suffix, "|`<[")};
    if (starts_with(suffix, "g__")) {
        bp_buffer_put_u8(text, '.');
        put(text, own);
    } else if (starts_with(suffix, "b__")) {
        bp_buffer_put_text(text, detail == CLR_NAME_BRIEF ? ".lambda" : ".lambda#");
        if (detail != CLR_NAME_BRIEF)
            put(text, own);
    }
}

static bool is_state_machine(span type)
{
    span member, suffix;
    return split_generated(type, &member, &suffix) && size_of(member) > 0 &&
           starts_with(suffix, "d");
}

/* ---- Methods ---- */

/* The dot of ".ctor" belongs to its part. */
static bool split_name(span text, dotted_name *name)
{
    for (name->count = 0; text.start < text.end && name->count < MOST_PARTS;) {
        const char *end =
            find_outermost((span){text.start + starts_with(text, "."), text.end}, SEPARATORS);
        name->parts[name->count++] = (span){text.start, end};
        text.start = end + 1;
    }
    return name->count >= 2 && text.start >= text.end;
}

static bool looks_like_interface(span part)
{
    return size_of(part) > 2 && part.start[0] == 'I' && isupper((uint8_t)part.start[1]) &&
           islower((uint8_t)part.start[2]);
}

/* An explicit implementation has its interface's full name in front of its own. Nothing marks
 * where that starts, but it is nearly always the framework's or the type's own root namespace. */
static void drop_interface(dotted_name *name)
{
    size_t method = name->count - 1;
    span root = name->parts[0];
    for (size_t index = method - 1; looks_like_interface(name->parts[method - 1]) && index-- > 1;) {
        span part = name->parts[index];
        if (equals(part, "System") || equals(part, "Microsoft") ||
            (size_of(part) == size_of(root) && !memcmp(part.start, root.start, size_of(root)))) {
            name->parts[index] = name->parts[method];
            name->count = index + 1;
            return;
        }
    }
}

/* The outermost of the types that enclose the method. */
static size_t first_type(const dotted_name *name)
{
    size_t index = name->count - 2;
    while (index > 0 && (name->parts[index].start[-1] != '.' || *name->parts[index].start == '<'))
        index--;
    return index;
}

void clr_put_short_name(bp_buffer *text, const char *full_name, clr_name_detail detail)
{
    span whole = {full_name, strchr(full_name, 0)};
    const char *opening = find_outermost(whole, "(");
    dotted_name name;
    if (opening == whole.end || whole.end[-1] != ')' ||
        !split_name((span){whole.start, opening}, &name)) {
        put(text, whole);
        return;
    }
    drop_interface(&name);
    span method = name.parts[name.count - 1], type = name.parts[name.count - 2];
    bool is_body = is_state_machine(type) && equals(method, "MoveNext");
    for (size_t index = detail == CLR_NAME_WITH_NAMESPACE ? 0 : first_type(&name);
         index + 1 + is_body < name.count; index++) {
        if (starts_with(name.parts[index], "<>c"))
            continue; /* holds a lambda and what it captured */
        if (is_state_machine(name.parts[index]))
            put_member(text, name.parts[index], detail, 0);
        else
            put_type_part(text, name.parts[index], false, 0);
        bp_buffer_put_u8(text, '.');
    }
    put_member(text, is_body ? type : method, detail, 0);
    if (detail != CLR_NAME_BRIEF && !is_body) {
        bp_buffer_put_u8(text, '(');
        put_type_list(text, (span){opening + 1, whole.end - 1}, 0);
        bp_buffer_put_u8(text, ')');
    }
}
