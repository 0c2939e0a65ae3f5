/* Writes a trace of SAMPLES samples to standard output. However many they are, they have the same
 * threads, stacks and methods, which a recording cannot promise. */
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "schema/event_writer.h"

enum { THREADS = 16, STACKS = 1000, METHODS = 500, DEPTH = 24, METHOD_BYTES = 64 };
enum { SAMPLES_PER_SEQUENCE_POINT = 50000, TICKS_PER_SAMPLE = 62500 };

static uint64_t address_of(uint64_t method)
{
    return (method + 1) * METHOD_BYTES;
}

static void put_sample(bp_writer *writer, uint64_t number)
{
    uint64_t stack = bp_hash_number(bp_hash_number(number)) % STACKS;
    uint64_t addresses[DEPTH];
    for (uint64_t depth = 0; depth < DEPTH; depth++)
        addresses[depth] = address_of(bp_hash_number(stack * DEPTH + depth) % METHODS);
    bp_write_sample(writer,
                    &(bp_writer_sample){.thread = 1 + number % THREADS,
                                        .ticks = number * TICKS_PER_SAMPLE,
                                        .stack = bp_writer_stack(writer, addresses, DEPTH)});
}

static void put_rundown(bp_writer *writer, uint64_t ticks)
{
    for (uint64_t method = 0; method < METHODS; method++) {
        char name[32];
        snprintf(name, sizeof name, "Method%u", (unsigned)method);
        bp_write_method(writer, ticks, BP_WRITER_AT_RUNDOWN,
                        &(bp_writer_method){method, 1, address_of(method), METHOD_BYTES, 0,
                                            "Steady", name, "()"});
    }
}

static void drain(bp_writer *writer)
{
    fwrite(writer->output.bytes, 1, writer->output.size, stdout);
    bp_buffer_clear(&writer->output);
}

int main(int argument_count, char **arguments)
{
    if (argument_count != 2) {
        fputs("usage: bench_reader_steady SAMPLES >TRACE\n", stderr);
        return EXIT_FAILURE;
    }
    uint64_t samples = strtoull(arguments[1], NULL, 10);
    bp_writer writer;
    bp_writer_init(&writer, NULL, &(bp_writer_header){.ticks_per_second = 1000000000, .pid = 1});
    for (uint64_t number = 1; number <= samples; number++) {
        put_sample(&writer, number);
        if (number % SAMPLES_PER_SEQUENCE_POINT == 0) {
            bp_writer_sequence_point(&writer);
            drain(&writer);
        }
    }
    put_rundown(&writer, samples * TICKS_PER_SAMPLE);
    int status = bp_writer_finish(&writer);
    drain(&writer);
    bp_writer_fini(&writer);
    return status == 0 && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
