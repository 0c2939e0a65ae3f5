#include "hosts/mono/symbols.h"

#include <mono/metadata/metadata.h>
#include <mono/metadata/mono-debug.h>

#define MDB_MAGIC UINT64_C(0x45E82623FD7FA614)

void symbols_give_lines(MonoImage *image, const probed_copy *copy)
{
    if (mono_debug_enabled())
        mono_debug_open_image_from_memory(image, copy->symbols.next, (int)copy->symbols.left);
}

void symbols_give_none(MonoImage *image)
{
    if (!mono_debug_enabled() || !image || mono_image_is_dynamic(image))
        return;
    struct {
        uint64_t magic;
        uint32_t major_version;
        uint32_t minor_version;
        uint8_t module_id[16];
        uint32_t table_sizes[20];
    } empty_mdb = {.magic = MDB_MAGIC, .major_version = 50};
    memcpy(empty_mdb.module_id, mono_metadata_guid_heap(image, 1), sizeof empty_mdb.module_id);
    mono_debug_open_image_from_memory(image, (const mono_byte *)&empty_mdb, sizeof empty_mdb);
}
