#include "server/pgo/instances.h"

typedef struct {
    pgo_modules *modules;
    bp_intern *names;
    pgo_instance instance;
} resolver;

static const char *const primitive_names[] = {
    [0x02] = "Boolean", [0x03] = "Char",   [0x04] = "SByte",  [0x05] = "Byte",    [0x06] = "Int16",
    [0x07] = "UInt16",  [0x08] = "Int32",  [0x09] = "UInt32", [0x0A] = "Int64",   [0x0B] = "UInt64",
    [0x0C] = "Single",  [0x0D] = "Double", [0x18] = "IntPtr", [0x19] = "UIntPtr",
};

bool pgo_is_core_assembly(const char *name)
{
    return strcmp(name, PGO_CORE_ASSEMBLY) == 0 || strcmp(name, "mscorlib") == 0;
}

static const char *primitive_name(uint32_t element)
{
    return element < BP_COUNT_OF(primitive_names) ? primitive_names[element] : NULL;
}

static bool is_system_type(const bp_intern *names, uint32_t number, const char *name)
{
    if (number == PGO_NO_NAME)
        return false;
    pgo_type_name type = pgo_type_names_get(names, number);
    return strcmp(type.space, "System") == 0 && strcmp(type.name, name) == 0;
}

const pgo_type *pgo_types_skip(const pgo_type *types, uint32_t count)
{
    for (size_t left = count; left > 0; types++)
        left += (size_t)types->argument_count - 1;
    return types;
}

void pgo_instance_append(pgo_instance *instance, const pgo_type *types, uint32_t count)
{
    for (const pgo_type *end = pgo_types_skip(types, count); types < end; types++)
        *bp_array_push(&instance->types) = *types;
}

const pgo_type *pgo_instance_argument(const pgo_instance *instance, bool is_of_method,
                                      uint32_t number)
{
    const pgo_type *owner = instance->types.items;
    if (number >= (is_of_method ? instance->argument_count : owner->argument_count))
        return NULL;
    return pgo_types_skip(is_of_method ? pgo_types_skip(owner, 1) : owner + 1, number);
}

static pgo_type system_type(bp_intern *names, uint32_t element, const char *assembly,
                            const char *name)
{
    pgo_type_name type = {PGO_NO_NAME, assembly, "System", name};
    return (pgo_type){element, pgo_type_names_add(names, &type), 0};
}

pgo_type pgo_type_canon(bp_intern *names)
{
    return system_type(names, CLR_ELEMENT_CLASS, PGO_CANON_ASSEMBLY, "__Canon");
}

bool pgo_type_of_primitive(bp_intern *names, uint32_t element, pgo_type *type)
{
    if (primitive_name(element))
        *type = system_type(names, element, PGO_CORE_ASSEMBLY, primitive_name(element));
    return primitive_name(element) != NULL;
}

static bool add_type(resolver *self, pgo_type type)
{
    *bp_array_push(&self->instance.types) = type;
    return type.name != PGO_NO_NAME && self->instance.types.count <= PGO_MAX_INSTANCE_TYPES;
}

/* A trace may lack the name, and the machine the assembly, so either will do. */
static uint32_t name_of(resolver *self, const profile_type *type)
{
    const profile *source = self->modules->source;
    const clr_assembly *assembly = pgo_modules_find(self->modules, type->module);
    if (assembly && clr_assembly_has_row(assembly, type->token))
        return pgo_type_names_add_token(self->names, assembly, type->token);
    if (type->module >= source->modules.count || !type->name)
        return PGO_NO_NAME;
    char *assembly_name = pgo_module_assembly_name(&source->modules.items[type->module]);
    uint32_t name = pgo_type_names_add_text(self->names, assembly_name, type->name);
    bp_free(NULL, assembly_name);
    return name;
}

static bool add_arguments(resolver *self, const profile_indexes *arguments);

static bool add_argument(resolver *self, uint32_t index)
{
    const profile *source = self->modules->source;
    if (index >= source->types.count)
        return false;
    const profile_type *type = &source->types.items[index];
    const char *primitive = primitive_name(type->element_type);
    if (!primitive && type->element_type != CLR_ELEMENT_STRUCT)
        return add_type(self, pgo_type_canon(self->names));
    /* .NET gives an enum the element type of the integer beneath it. */
    uint32_t name = name_of(self, type);
    if (primitive && (name == PGO_NO_NAME || is_system_type(self->names, name, primitive)))
        return add_type(self,
                        system_type(self->names, type->element_type, PGO_CORE_ASSEMBLY, primitive));
    return add_type(self, (pgo_type){CLR_ELEMENT_STRUCT, name, (uint32_t)type->arguments.count}) &&
           add_arguments(self, &type->arguments);
}

static bool add_arguments(resolver *self, const profile_indexes *arguments)
{
    for (size_t i = 0; i < arguments->count; i++) {
        if (!add_argument(self, arguments->items[i]))
            return false;
    }
    return true;
}

/* With no arguments on record, the shared body is the one guess that cannot be ill-formed. */
static bool fill_parameters(resolver *self, clr_generic_parameters parameters,
                            const profile_indexes *arguments)
{
    if (arguments)
        return arguments->count == parameters.count && add_arguments(self, arguments);
    bool filled = !parameters.needs_struct;
    for (uint32_t i = 0; filled && i < parameters.count; i++)
        filled = add_type(self, pgo_type_canon(self->names));
    return filled;
}

pgo_type pgo_type_of_owner(bp_intern *names, const clr_assembly *assembly, uint32_t method)
{
    uint32_t owner = clr_assembly_method_owner(assembly, method);
    uint32_t base =
        clr_coded_to_token(CLR_CODED_TYPE, clr_assembly_cell(assembly, owner, CLR_TYPE_BASE));
    bool is_struct =
        is_system_type(names, pgo_type_names_add_token(names, assembly, base), "ValueType");
    return (pgo_type){is_struct ? CLR_ELEMENT_STRUCT : CLR_ELEMENT_CLASS,
                      pgo_type_names_add_token(names, assembly, owner),
                      clr_assembly_generic_parameters(assembly, owner).count};
}

static bool resolve(resolver *self, const profile_function *function,
                    const profile_instance *recorded)
{
    const profile *source = self->modules->source;
    const clr_assembly *assembly = &pgo_modules_exported_file(self->modules, function)->assembly;
    uint32_t owner = clr_assembly_method_owner(assembly, function->token);
    clr_generic_parameters of_owner = clr_assembly_generic_parameters(assembly, owner);
    clr_generic_parameters of_method = clr_assembly_generic_parameters(assembly, function->token);
    const profile_indexes *owner_arguments = recorded && recorded->owner < source->types.count
                                                 ? &source->types.items[recorded->owner].arguments
                                                 : NULL;
    self->instance = (pgo_instance){.argument_count = of_method.count};
    return add_type(self, pgo_type_of_owner(self->names, assembly, function->token)) &&
           fill_parameters(self, of_owner, owner_arguments) &&
           fill_parameters(self, of_method, recorded ? &recorded->method_arguments : NULL);
}

static size_t add_instances(resolver *self, const profile_function *function, bp_intern *seen,
                            pgo_instances *instances)
{
    size_t unnamed = 0;
    for (size_t i = 0; i == 0 || i < function->instances.count; i++) {
        bool is_new = false;
        if (resolve(self, function,
                    function->instances.count > 0 ? &function->instances.items[i] : NULL))
            bp_intern_add(seen, self->instance.types.items,
                          self->instance.types.count * sizeof(pgo_type), &is_new);
        else
            unnamed++;
        if (is_new)
            *bp_array_push(instances) = self->instance;
        else
            bp_array_fini(&self->instance.types);
    }
    return unnamed;
}

size_t pgo_instances_find(pgo_modules *modules, bp_intern *names,
                          const profile_function *const *functions, size_t function_count,
                          pgo_instances *instances)
{
    resolver self = {.modules = modules, .names = names};
    bp_intern seen = {0};
    size_t unnamed = 0;
    for (size_t i = 0; i < function_count; i++)
        unnamed += add_instances(&self, functions[i], &seen, instances);
    bp_intern_fini(&seen);
    return unnamed;
}

void pgo_instances_fini(pgo_instances *instances)
{
    for (size_t i = 0; i < instances->count; i++)
        bp_array_fini(&instances->items[i].types);
    bp_array_fini(instances);
}
