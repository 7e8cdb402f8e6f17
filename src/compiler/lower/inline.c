/* Chooses which functions to inline. A call costs the vectoriser all that it knows about the arguments, so everything
 * is inlined until the code grows too large. */
#include "compiler/lower/lower.h"
#include "compiler/lower/primitive.h"

/* In instructions. Functions stay apart, largest saving first, while the code is larger than the budget. */
enum { SIZE_BUDGET = 40000, SMALLEST_SEPARATE_FUNCTION = 100 };

struct node {
    LLVMValueRef function;
    struct list callees; /* one entry per call */
    double own_size, size, copies;
    bool synchronizes; /* by a barrier or perhaps a lock, which later steps look for in the kernel itself */
    bool separate;
};

struct call_graph {
    struct map nodes;
    struct list order; /* callees first */
};

bool is_cold_function(LLVMValueRef function)
{
    return has_attribute(function, LLVMAttributeFunctionIndex, "cold") &&
           has_attribute(function, LLVMAttributeFunctionIndex, "noinline");
}

static struct node *visit(struct call_graph *graph, LLVMValueRef function)
{
    struct node *node = map_get(&graph->nodes, function);
    if (node)
        return node;
    node = NEW(struct node, 1);
    node->function = function;
    map_set(&graph->nodes, function, node);
    struct list all = instructions_of(function);
    node->own_size = all.count;
    FOR_LIST (LLVMValueRef, instruction, all) {
        LLVMValueRef callee = callee_of(instruction);
        node->synchronizes |= primitive_of(instruction) == PRIMITIVE_BARRIER || is_exchange(instruction);
        if (callee && !LLVMIsDeclaration(callee) && !is_cold_function(callee)) {
            struct node *called = visit(graph, callee);
            node->synchronizes |= called->synchronizes;
            list_add(&node->callees, called);
        }
    }
    list_add(&graph->order, node);
    return node;
}

struct list work_item_functions(const struct unit *unit)
{
    struct call_graph graph = {0};
    struct list functions = {0};
    visit(&graph, unit->kernel);
    FOR_LIST (struct node *, node, graph.order)
        list_add(&functions, node->function);
    return functions;
}

/* Works out each function's size with its callees inlined, and how many calls of it the final code would have. */
static double total_size(struct call_graph *graph)
{
    double total = 0;
    FOR_LIST (struct node *, node, graph->order) {
        node->size = node->own_size;
        node->copies = 0;
        FOR_LIST (struct node *, callee, node->callees)
            node->size += callee->separate ? 0 : callee->size;
        total += node->separate ? node->size : 0;
    }
    for (unsigned i = graph->order.count; i-- > 0;) {
        const struct node *node = graph->order.items[i];
        FOR_LIST (struct node *, callee, node->callees)
            callee->copies += node->separate ? 1 : node->copies;
    }
    return total;
}

static bool separate_one(struct call_graph *graph)
{
    struct node *best = NULL;
    double most = 0;
    FOR_LIST (struct node *, node, graph->order) {
        double saving = node->size * (node->copies - 1);
        if (!node->separate && !node->synchronizes && node->size >= SMALLEST_SEPARATE_FUNCTION && saving > most) {
            best = node;
            most = saving;
        }
    }
    if (best)
        best->separate = true;
    return best != NULL;
}

static bool reaches_primitive(LLVMValueRef function)
{
    struct call_graph graph = {0};
    visit(&graph, function);
    FOR_LIST (struct node *, node, graph.order) {
        struct list all = instructions_of(node->function);
        FOR_LIST (LLVMValueRef, instruction, all) {
            enum primitive primitive = primitive_of(instruction);
            if (primitive && primitive != PRIMITIVE_RSQRT_ESTIMATE)
                return true;
        }
    }
    return false;
}

static void set_inlining(LLVMValueRef function, bool inlined)
{
    remove_attribute(function, LLVMAttributeFunctionIndex, inlined ? "noinline" : "alwaysinline");
    add_attribute(function, LLVMAttributeFunctionIndex, inlined ? "alwaysinline" : "noinline", 0);
}

static bool takes_copy(LLVMValueRef function)
{
    for (unsigned i = 1; i <= LLVMCountParams(function); i++)
        if (has_attribute(function, i, "byval"))
            return true;
    return false;
}

/* A vector function gets a pointer for each lane, so it has to make the copy of a by-value argument itself. */
static void copy_in_callee(struct unit *unit, LLVMValueRef function)
{
    struct list calls = users_of(function);
    for (unsigned i = 0; i < LLVMCountParams(function); i++) {
        LLVMTypeRef type = by_value_type(function, i);
        if (!type)
            continue;
        copy_parameter_at_start(unit, function, i, LLVMABIAlignmentOfType(unit->layout, type));
        FOR_LIST (LLVMValueRef, call, calls)
            remove_attribute(call, i + 1, "byval");
    }
}

void inline_calls(struct unit *unit)
{
    /* Optimising would drop the very accesses that a checked kernel is to report. */
    run_passes(unit, NULL, unit->variant->checked ? "function(mem2reg)" : "function(sroa,early-cse,simplifycfg)");
    /* A scalar function knows no work-item. */
    FOR_FUNCTIONS (function, unit)
        if (is_cold_function(function) && reaches_primitive(function))
            remove_attribute(function, LLVMAttributeFunctionIndex, "cold");

    struct call_graph graph = {0};
    struct node *kernel = visit(&graph, unit->kernel);
    FOR_LIST (struct node *, node, graph.order)
        node->separate = !node->synchronizes && !unit->variant->hot &&
                         has_attribute(node->function, LLVMAttributeFunctionIndex, "noinline");
    kernel->separate = true;
    while (total_size(&graph) > SIZE_BUDGET && separate_one(&graph))
        continue;

    FOR_FUNCTIONS (function, unit) {
        const struct node *node = map_get(&graph.nodes, function);
        if (LLVMIsDeclaration(function))
            continue;
        set_inlining(function, node ? !node->separate : !is_cold_function(function));
        if (node && node->separate && takes_copy(function))
            copy_in_callee(unit, function);
    }
    run_passes(unit, NULL, "always-inline,globaldce");
    remove_attribute(unit->kernel, LLVMAttributeFunctionIndex, "noinline");
}
