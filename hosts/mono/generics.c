#include "hosts/mono/generics.h"

#include <mono/metadata/appdomain.h>
#include <mono/metadata/class.h>
#include <mono/metadata/loader.h>

#include "hosts/mono/assemblies.h"

#define MAX_DEPTH 16

/* Mono exports the two functions, but its public headers declare neither them nor what they give.
 * The layouts are the same from Mono 2 to the last release. */
typedef struct {
    uint32_t id;
    uint32_t count : 22;
    uint32_t is_open : 1;
    MonoType *types[];
} argument_list;

struct _MonoGenericContext {
    const argument_list *of_type;
    const argument_list *of_method;
};

MonoGenericContext *mono_method_get_context(MonoMethod *method);
MonoGenericContext *mono_class_get_context(MonoClass *type);

typedef BP_ARRAY(const bp_dotnet_type *) type_list;

static const bp_dotnet_type *any_reference_type(mono_host *host)
{
    static const bp_dotnet_type_info canon = {
        .size = sizeof canon, .element_type = MONO_TYPE_CLASS, .name = "System.__Canon"};
    MonoImage *core_image = mono_get_corlib();
    const bp_dotnet_type *type = NULL;
    pthread_mutex_lock(&host->lock);
    host_assembly *core = assembly_of(host, core_image);
    if (core)
        bp_dotnet_type_register(core->module, &canon, &type);
    pthread_mutex_unlock(&host->lock);
    return type;
}

static const bp_dotnet_type *describe_class(mono_host *host, MonoClass *type, unsigned depth);

static bool describe_arguments(mono_host *host, const argument_list *arguments, unsigned depth,
                               type_list *described)
{
    if (arguments && (arguments->is_open || depth == MAX_DEPTH))
        return false;
    for (uint32_t i = 0; arguments && i < arguments->count; i++) {
        MonoClass *type = mono_class_from_mono_type(arguments->types[i]);
        const bp_dotnet_type *next = mono_class_is_valuetype(type)
                                         ? describe_class(host, type, depth + 1)
                                         : any_reference_type(host);
        if (!next)
            return false;
        *bp_array_push(described) = next;
    }
    return true;
}

static const bp_dotnet_type *describe_class(mono_host *host, MonoClass *type, unsigned depth)
{
    bp_dotnet_type_info info = {.element_type = mono_type_get_type(mono_class_get_type(type))};
    if (info.element_type == MONO_TYPE_GENERICINST)
        info.element_type = mono_class_is_valuetype(type) ? MONO_TYPE_VALUETYPE : MONO_TYPE_CLASS;
    MonoImage *image = mono_class_get_image(type);
    uint32_t token = mono_class_get_type_token(type);
    const MonoGenericContext *context = mono_class_get_context(type);
    const bp_dotnet_type *described = NULL;
    type_list arguments = {0};
    if (describe_arguments(host, context ? context->of_type : NULL, depth, &arguments)) {
        info.arguments = arguments.items;
        info.argument_count = arguments.count;
        pthread_mutex_lock(&host->lock);
        host_assembly *assembly = assembly_of(host, image);
        described = assembly ? assembly_type(assembly, token, info) : NULL;
        pthread_mutex_unlock(&host->lock);
    }
    bp_array_fini(&arguments);
    return described;
}

void generics_record(mono_host *host, MonoMethod *method, bp_function *function)
{
    const MonoGenericContext *context = mono_method_get_context(method);
    if (!context)
        return;
    const bp_dotnet_type *owner = describe_class(host, mono_method_get_class(method), 0);
    type_list arguments = {0};
    if (owner && describe_arguments(host, context->of_method, 0, &arguments)) {
        pthread_mutex_lock(&host->lock);
        bp_dotnet_method_add_instance(function, owner, arguments.items, arguments.count);
        pthread_mutex_unlock(&host->lock);
    }
    bp_array_fini(&arguments);
}
