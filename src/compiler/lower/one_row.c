/* Lets vectors run across the ends of a group's rows, by computing the ids from the work-item's number. */
#include "compiler/lower/lower.h"
#include "compiler/lower/primitive.h"

static LLVMValueRef build_local_id(struct unit *unit, unsigned dimension)
{
    LLVMValueRef id = build_resize(unit, build_primitive(unit, PRIMITIVE_ITEM, 0), unit->i32);
    for (unsigned i = 0; i <= dimension && i < 2; i++)
        id = build_binary(unit, i < dimension ? LLVMUDiv : LLVMURem, id,
                          build_resize(unit, build_primitive(unit, PRIMITIVE_LOCAL_SIZE, i), unit->i32));
    return LLVMBuildZExt(unit->builder, id, unit->i64, "");
}

void number_items_in_one_row(struct unit *unit)
{
    for (enum primitive primitive = PRIMITIVE_GLOBAL_ID; primitive <= PRIMITIVE_LOCAL_ID; primitive++) {
        struct list calls = primitive_calls(unit, primitive);
        FOR_LIST (LLVMValueRef, call, calls) {
            position_before(unit, call);
            LLVMValueRef id = build_local_id(unit, dimension_of(call));
            if (primitive == PRIMITIVE_GLOBAL_ID)
                id = build_binary(unit, LLVMAdd, id, build_primitive(unit, PRIMITIVE_GROUP_BASE, dimension_of(call)));
            replace_instruction(call, id);
        }
    }
}
