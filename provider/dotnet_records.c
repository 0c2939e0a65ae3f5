/* Sends generic instantiations, and the types in them, as Blockpipe's records. */
#include "provider/dotnet_state.h"

enum { WORK_PER_RECORD = 1000 };

static void record_module(bp_session *session, const bp_dotnet_module *module)
{
    Bp__Module described = BP__MODULE__INIT;
    described.id = module->id;
    described.path = (char *)module->path;
    described.name = (char *)module->name;
    described.source_hash = module->source_hash;
    described.debug_id =
        (ProtobufCBinaryData){sizeof module->debug_id, (uint8_t *)module->debug_id};
    Bp__Record record = BP__RECORD__INIT;
    record.n_modules = 1;
    record.modules = (Bp__Module *[]){&described};
    bp_catalog_add_record(session, &record);
}

static void record_types(bp_session *session, const uint64_t *ids, size_t count)
{
    const bp_dotnet_state *state = session->provider->extension_state;
    bp_dotnet_session *sent = session->extension_state;
    for (size_t i = 0; i < count; i++) {
        const bp_dotnet_type *type = state->types.items[ids[i] - 1];
        if (!bp_dotnet_mark(session, &sent->recorded_types, type->id))
            continue;
        record_types(session, type->arguments, type->argument_count);
        if (bp_dotnet_mark(session, &sent->recorded_modules, type->module->id))
            record_module(session, type->module);
        Bp__Type described = BP__TYPE__INIT;
        described.id = type->id;
        described.module = type->module->id;
        described.token = type->token;
        described.element_type = type->element_type;
        described.name = (char *)type->name;
        described.n_arguments = type->argument_count;
        described.arguments = (uint64_t *)type->arguments;
        Bp__Record record = BP__RECORD__INIT;
        record.n_types = 1;
        record.types = (Bp__Type *[]){&described};
        bp_catalog_add_record(session, &record);
    }
}

static void record_instance(bp_session *session, const bp_dotnet_instance *instance)
{
    record_types(session, &instance->owner, 1);
    record_types(session, instance->arguments, instance->argument_count);
    Bp__Instance arguments = BP__INSTANCE__INIT;
    arguments.owner = instance->owner;
    arguments.n_method_arguments = instance->argument_count;
    arguments.method_arguments = (uint64_t *)instance->arguments;
    Bp__FunctionInstance described = BP__FUNCTION_INSTANCE__INIT;
    described.function = instance->function_id;
    described.instance = &arguments;
    Bp__Snapshot snapshot = BP__SNAPSHOT__INIT;
    snapshot.n_instances = 1;
    snapshot.instances = (Bp__FunctionInstance *[]){&described};
    Bp__Record record = BP__RECORD__INIT;
    record.snapshot = &snapshot;
    bp_catalog_add_record(session, &record);
    bp_catalog_flush_records(session);
    session->provider->work_left -= WORK_PER_RECORD;
}

/* A function that this scan did not describe is left out by the filter, or was unloaded, or came
 * while the scan was under way. So its instances get a second look, after the next scan. */
void bp_dotnet_write_records(bp_session *session)
{
    const bp_dotnet_state *state = session->provider->extension_state;
    if (!state || session->request.counts == BP_COUNTS_NONE)
        return;
    bp_dotnet_session *sent = bp_dotnet_session_of(session);
    if (!sent)
        return;
    for (; sent->recorded_instances < state->instances.count; sent->recorded_instances++) {
        const bp_dotnet_instance *instance = state->instances.items[sent->recorded_instances];
        const bp_shadow *shadow = bp_map_find_pointer(&session->told.shadows, instance->page_id);
        if (shadow && (shadow->marks[instance->slot] & BP_MARK_DESCRIBED))
            record_instance(session, instance);
        else if (sent->recorded_instances >= sent->seen_instances && !session->scan.is_last)
            break;
    }
    sent->seen_instances = state->instances.count;
}
