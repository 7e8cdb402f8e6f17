/* See control.h. */
#include "compiler/shim/control.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/Constants.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

using namespace llvm;

void control_find_post_dominators(const LLVMBasicBlockRef *blocks, unsigned count, LLVMBasicBlockRef *results)
{
    PostDominatorTree tree(*unwrap(blocks[0])->getParent());
    for (unsigned i = 0; i < count; i++)
        results[i] = wrap(tree[unwrap(blocks[i])]->getIDom()->getBlock());
}

LLVMBasicBlockRef control_gather_edges(LLVMBasicBlockRef block, LLVMBasicBlockRef *sources, unsigned count)
{
    SmallVector<BasicBlock *> predecessors;
    for (unsigned i = 0; i < count; i++)
        predecessors.push_back(unwrap(sources[i]));
    return wrap(SplitBlockPredecessors(unwrap(block), predecessors, "", static_cast<DomTreeUpdater *>(nullptr)));
}

void control_request_copies(LLVMBasicBlockRef latch, unsigned count)
{
    Instruction *branch = unwrap(latch)->getTerminator();
    MDNode *old = branch->getMetadata(LLVMContext::MD_loop);
    for (const char *pragma : {"disable", "enable", "full", "count"})
        if (findOptionMDForLoopID(old, std::string("llvm.loop.unroll.") + pragma))
            return;
    LLVMContext &context = branch->getContext();
    Metadata *wish[] = {MDString::get(context, "llvm.loop.unroll.count"),
                        ConstantAsMetadata::get(ConstantInt::get(Type::getInt32Ty(context), count))};
    /* Without a follow-up, the unrolled loop would be marked as one that the driver must not unroll further. */
    Metadata *afterwards[] = {MDString::get(context, "llvm.loop.unroll.followup_unrolled"),
                              MDNode::get(context, MDString::get(context, "llvm.loop.disable_nonforced"))};
    MDNode *wishes[] = {MDNode::get(context, wish), MDNode::get(context, afterwards)};
    branch->setMetadata(LLVMContext::MD_loop, makePostTransformationMetadata(context, old, {}, wishes));
}

void control_move_before(LLVMValueRef instruction, LLVMValueRef place)
{
    unwrap<Instruction>(instruction)->moveBefore(unwrap<Instruction>(place)->getIterator());
}
