/* OpenCL leaves it undefined to use a buffer and a sub-buffer or an image made from it at once, unless both are only
 * read, even where the bytes differ. Transfers address the whole buffer, so an application that only ever names
 * separate sub-buffers would bring that about. Such commands are put in order here. */
#include "devices/bridge/bridge.h"

typedef void visitor(struct bridge_work *work, struct memory_object *object, bool writes);

static void visit_objects(struct command *command, visitor *visit)
{
    struct bridge_work *work = bridge_work_of(command);
    for (size_t i = 0; command->kind == COMMAND_KERNEL && i < command->access_count; i++)
        visit(work, (void *)command->accesses[i].address, command->accesses[i].mode & ACCESS_WRITE);
    if ((command->kind == COMMAND_COPY || command->kind == COMMAND_FILL) && command->transfer.to.domain)
        visit(work, command->transfer.to.allocation, true);
    if (command->kind == COMMAND_COPY && command->transfer.from.domain)
        visit(work, command->transfer.from.allocation, false);
}

static void await_others(struct bridge_work *work, struct memory_object *object, bool writes)
{
    const struct last_uses *others = object == object->root ? &object->uses_of_views : &object->root->own_uses;
    for (unsigned i = 0; i < MAX_STREAMS; i++)
        bridge_await(work, i, writes ? others->any[i] : others->write[i]);
}

static void note_use(struct bridge_work *work, struct memory_object *object, bool writes)
{
    struct last_uses *uses = object == object->root ? &object->own_uses : &object->root->uses_of_views;
    uses->any[work->stream] = work->number;
    if (writes)
        uses->write[work->stream] = work->number;
}

void bridge_await_aliases(struct command *command)
{
    visit_objects(command, await_others);
}

void bridge_note_uses(struct command *command)
{
    visit_objects(command, note_use);
}
