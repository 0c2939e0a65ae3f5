/* The .heapsnapshot format of Chrome's DevTools. Its first node is the root, whose one child holds
 * the roots; the objects follow. Its strings are the type names, then the labels. */
#include "server/export/writers.h"
#include "server/support/json.h"

enum { NODE_FIELDS = 5, INVENTED_NODES = 2 };
enum { NODE_OBJECT = 3, NODE_SYNTHETIC = 9, EDGE_ELEMENT = 1, EDGE_PROPERTY = 2 };

/* The loader takes the keys in this order, and V8's numbering of the types. */
static const char META[] =
    "{\"snapshot\":{\"meta\":{"
    "\"node_fields\":[\"type\",\"name\",\"id\",\"self_size\",\"edge_count\"],"
    "\"node_types\":[[\"hidden\",\"array\",\"string\",\"object\",\"code\",\"closure\",\"regexp\","
    "\"number\",\"native\",\"synthetic\",\"concatenated string\",\"sliced string\",\"symbol\","
    "\"bigint\"],\"string\",\"number\",\"number\",\"number\"],"
    "\"edge_fields\":[\"type\",\"name_or_index\",\"to_node\"],"
    "\"edge_types\":[[\"context\",\"element\",\"property\",\"internal\",\"hidden\",\"shortcut\","
    "\"weak\"],\"string_or_number\",\"node\"],"
    "\"location_fields\":[\"object_index\",\"script_id\",\"line\",\"column\"]},";

/* Faster than fprintf(), which would take most of the time. */
static void put_row(FILE *stream, const uint64_t *numbers, size_t count)
{
    char row[NODE_FIELDS * 21 + 1];
    char *start = row + sizeof row;
    *--start = '\n';
    while (count-- > 0) {
        uint64_t number = numbers[count];
        do
            *--start = (char)('0' + number % 10);
        while ((number /= 10) > 0);
        *--start = ',';
    }
    fwrite(start, 1, (size_t)(row + sizeof row - start), stream);
}

static void put_nodes(const heap_graph *graph, FILE *stream, uint32_t own_strings)
{
    fprintf(stream, "\"nodes\":[%d,%u,1,0,1\n,%d,%u,3,0,%u\n", NODE_SYNTHETIC, own_strings,
            NODE_SYNTHETIC, own_strings + 1, heap_edge_count(graph, graph->root));
    for (uint32_t node = 0; node < graph->root; node++) {
        uint64_t row[] = {NODE_OBJECT, graph->types.items[node],
                          2 * ((uint64_t)node + INVENTED_NODES) + 1, heap_size(graph, node),
                          heap_edge_count(graph, node)};
        put_row(stream, row, BP_COUNT_OF(row));
    }
}

static void put_edges_of(const heap_graph *graph, uint32_t node, FILE *stream)
{
    const uint32_t *first = &graph->first_edges.items[node];
    for (uint32_t edge = first[0], element = 0; edge < first[1]; edge++) {
        uint32_t label = heap_label(graph, edge);
        uint64_t row[] = {label == HEAP_NO_LABEL ? EDGE_ELEMENT : EDGE_PROPERTY,
                          label == HEAP_NO_LABEL ? element++ : graph->type_names.count + label,
                          ((uint64_t)graph->targets.items[edge] + INVENTED_NODES) * NODE_FIELDS};
        put_row(stream, row, BP_COUNT_OF(row));
    }
}

static void put_strings(const heap_graph *graph, FILE *stream)
{
    json_writer json = {.stream = stream};
    json_begin_array(&json, "strings");
    for (uint32_t type = 0; type < graph->type_names.count; type++)
        json_put_text(&json, NULL, heap_type_name(graph, type));
    for (uint32_t label = 0; label < graph->label_names.count; label++)
        json_put_text(&json, NULL, heap_label_name(graph, label));
    json_put_text(&json, NULL, "");
    json_put_text(&json, NULL, "(GC roots)");
    json_end_array(&json);
}

int export_heapsnapshot(const heap_graph *graph, FILE *stream, bp_error *error)
{
    (void)error;
    fprintf(stream, "%s\"node_count\":%u,\"edge_count\":%zu,\"trace_function_count\":0},\n", META,
            graph->root + INVENTED_NODES, graph->targets.count + 1);
    put_nodes(graph, stream, graph->type_names.count + graph->label_names.count);
    fprintf(stream, "],\n\"edges\":[%d,1,%d\n", EDGE_ELEMENT, NODE_FIELDS);
    put_edges_of(graph, graph->root, stream);
    for (uint32_t node = 0; node < graph->root; node++)
        put_edges_of(graph, node, stream);
    fputs("],\n\"locations\":[],\n", stream);
    put_strings(graph, stream);
    fputs("}\n", stream);
    return 0;
}
