// See ir.h.
#include "compiler/shim/ir.h"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/IR/ProfDataUtils.h>
#include <llvm/IR/ReplaceConstant.h>
#include <llvm/Support/KnownBits.h>
#include <llvm/Transforms/Scalar/InferAddressSpaces.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/CodeExtractor.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

using namespace llvm;

unsigned ir_describe_blocks(LLVMValueRef function, bool count_trips, ir_block *blocks)
{
    Function &body = *unwrap<Function>(function);
    DominatorTree dominators(body);
    LoopInfo loops(dominators);
    DenseMap<const Loop *, unsigned> trips;
    if (count_trips && !loops.empty()) {
        TargetLibraryInfoImpl baseline(body.getParent()->getTargetTriple());
        TargetLibraryInfo library(baseline);
        AssumptionCache assumptions(body);
        ScalarEvolution evolution(body, library, assumptions, dominators, loops);
        for (const Loop *loop : loops.getLoopsInPreorder())
            trips[loop] = evolution.getSmallConstantTripCount(loop);
    }
    auto header = [](const Loop *loop) { return wrap(loop ? loop->getHeader() : nullptr); };
    unsigned count = 0;
    for (BasicBlock *block : ReversePostOrderTraversal<Function *>(&body)) {
        const DomTreeNode *dominator = dominators[block]->getIDom();
        const Loop *loop = loops.getLoopFor(block);
        blocks[count++] = {wrap(block), wrap(dominator ? dominator->getBlock() : nullptr), header(loop),
                           header(loop ? loop->getParentLoop() : nullptr), trips.lookup(loop)};
    }
    return count;
}

bool ir_is_irreducible(LLVMValueRef function)
{
    Function &body = *unwrap<Function>(function);
    DominatorTree dominators(body);
    ReversePostOrderTraversal<const Function *> order(&body);
    return containsIrreducibleCFG<const BasicBlock *>(order, LoopInfo(dominators));
}

void ir_canonicalize_loops(LLVMValueRef function)
{
    Function &body = *unwrap<Function>(function);
    EliminateUnreachableBlocks(body);
    DominatorTree dominators(body);
    LoopInfo loops(dominators);
    for (Loop *loop : SmallVector<Loop *>(loops.begin(), loops.end()))
        simplifyLoop(loop, &dominators, &loops, nullptr, nullptr, nullptr, false);
    for (const Loop *loop : loops.getLoopsInPreorder())
        if (!loop->getLoopLatch()->getSingleSuccessor())
            SplitEdge(loop->getLoopLatch(), loop->getHeader(), &dominators, &loops);
    for (Loop *loop : loops)
        formLCSSARecursively(*loop, dominators, &loops, nullptr);
}

void ir_request_unrolling(LLVMBasicBlockRef latch)
{
    Instruction *branch = unwrap(latch)->getTerminator();
    MDNode *old = branch->getMetadata(LLVMContext::MD_loop);
    for (const char *pragma : {"llvm.loop.unroll.disable", "llvm.loop.unroll.full", "llvm.loop.unroll.count"})
        if (findOptionMDForLoopID(old, pragma))
            return;
    LLVMContext &context = branch->getContext();
    MDNode *wish = MDNode::get(context, MDString::get(context, "llvm.loop.unroll.full"));
    branch->setMetadata(LLVMContext::MD_loop, makePostTransformationMetadata(context, old, {}, {wish}));
}

void ir_align_inner_loops(LLVMValueRef function, unsigned bytes)
{
    DominatorTree dominators(*unwrap<Function>(function));
    LoopInfo loops(dominators);
    for (Loop *loop : loops.getLoopsInPreorder())
        if (loop->isInnermost())
            addStringMetadataToLoop(loop, "llvm.loop.align", bytes);
}

LLVMValueRef ir_clone_from(LLVMBasicBlockRef start)
{
    Function &source = *unwrap(start)->getParent();
    Function *clone =
        Function::Create(source.getFunctionType(), GlobalValue::InternalLinkage, source.getName(), source.getParent());
    clone->setAttributes(source.getAttributes());
    ValueToValueMapTy copies;
    for (Argument &argument : source.args())
        copies[&argument] = clone->getArg(argument.getArgNo());
    SmallVector<BasicBlock *> blocks;
    for (const BasicBlock *block : depth_first(unwrap(start))) {
        blocks.push_back(CloneBasicBlock(block, copies, "", clone));
        copies[block] = blocks.back();
    }
    for (const Instruction &instruction : source.getEntryBlock())
        if (isa<AllocaInst>(instruction) && !copies.count(&instruction)) {
            Instruction *variable = instruction.clone();
            variable->insertInto(blocks.front(), blocks.front()->begin());
            copies[&instruction] = variable;
        }
    for (BasicBlock *block : blocks)
        for (PHINode &phi : block->phis())
            phi.removeIncomingValueIf([&](unsigned i) { return !copies.count(phi.getIncomingBlock(i)); }, false);
    remapInstructionsInBlocks(blocks, copies);
    return wrap(clone);
}

LLVMBasicBlockRef ir_split_block(LLVMValueRef instruction)
{
    Instruction *first = unwrap<Instruction>(instruction);
    return wrap(first->getParent()->splitBasicBlock(first));
}

void ir_move_before(LLVMValueRef instruction, LLVMValueRef next)
{
    unwrap<Instruction>(instruction)->moveBefore(unwrap<Instruction>(next)->getIterator());
}

void ir_outline(LLVMValueRef function, const ir_piece *pieces, unsigned count)
{
    CodeExtractorAnalysisCache cache(*unwrap<Function>(function));
    for (const ir_piece &piece : ArrayRef(pieces, count)) {
        SmallVector<BasicBlock *> blocks;
        for (LLVMBasicBlockRef block : ArrayRef(piece.blocks, piece.count))
            blocks.push_back(unwrap(block));
        CodeExtractor(blocks).extractCodeRegion(cache);
    }
}

LLVMValueRef ir_demote_to_variable(LLVMValueRef instruction)
{
    return wrap(DemoteRegToStack(*unwrap<Instruction>(instruction)));
}

void ir_promote_variables(LLVMValueRef function)
{
    SmallVector<AllocaInst *> variables;
    for (Instruction &instruction : unwrap<Function>(function)->getEntryBlock())
        if (auto *variable = dyn_cast<AllocaInst>(&instruction);
            variable && isAllocaPromotable(variable) && all_of(variable->users(), IsaPred<LoadInst, StoreInst>))
            variables.push_back(variable);
    for (AllocaInst *variable : variables) {
        auto accesses = map_to_vector(variable->users(), [](User *user) { return cast<Instruction>(user); });
        SSAUpdater updater;
        if (!accesses.empty())
            LoadAndStorePromoter(accesses, updater).run(accesses);
        variable->eraseFromParent();
    }
}

void ir_expand_constant_users(LLVMValueRef global)
{
    convertUsersOfConstantsToInstructions(unwrap<Constant>(global));
}

void ir_infer_address_spaces(LLVMValueRef function, unsigned generic_space)
{
    FunctionAnalysisManager analyses;
    analyses.registerPass([] { return PassInstrumentationAnalysis(); });
    analyses.registerPass([] { return AssumptionAnalysis(); });
    analyses.registerPass([] { return DominatorTreeAnalysis(); });
    analyses.registerPass([] { return TargetIRAnalysis(); });
    InferAddressSpacesPass(generic_space).run(*unwrap<Function>(function), analyses);
}

void ir_remove_atomicity(LLVMValueRef instruction)
{
    Value *access = unwrap(instruction);
    if (auto *update = dyn_cast<AtomicRMWInst>(access))
        lowerAtomicRMWInst(update);
    else if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(access))
        lowerAtomicCmpXchgInst(exchange);
    else
        LLVMSetOrdering(instruction, LLVMAtomicOrderingNotAtomic);
}

void ir_keep_only_line_tables(LLVMModuleRef module)
{
    if (!unwrap(module)->debug_compile_units().empty())
        stripNonLineTableDebugInfo(*unwrap(module));
}

void ir_drop_promises(LLVMValueRef instruction)
{
    if (auto *made = dyn_cast<Instruction>(unwrap(instruction))) {
        made->dropPoisonGeneratingAnnotations();
        made->dropUBImplyingAttrsAndMetadata();
    }
}

void ir_clear_fast_math(LLVMValueRef instruction)
{
    if (isa<FPMathOperator>(unwrap(instruction)))
        unwrap<Instruction>(instruction)->copyFastMathFlags(FastMathFlags());
}

void ir_set_result_range(LLVMValueRef call, uint64_t low, uint64_t end)
{
    unsigned bits = unwrap(call)->getType()->getIntegerBitWidth();
    unwrap<CallInst>(call)->addRangeRetAttr(ConstantRange(APInt(bits, low), APInt(bits, end)));
}

bool ir_is_rarely_taken(LLVMValueRef branch, unsigned successor)
{
    SmallVector<uint32_t, 2> weights;
    return extractBranchWeights(*unwrap<Instruction>(branch), weights) && weights.size() == 2 &&
           weights[successor] < weights[1 - successor] / 20;
}

bool ir_is_speculatable(LLVMValueRef instruction)
{
    return isSafeToSpeculativelyExecute(unwrap<Instruction>(instruction));
}

bool ir_has_side_effects(LLVMValueRef instruction)
{
    return unwrap<Instruction>(instruction)->mayHaveSideEffects();
}

bool ir_reads_memory(LLVMValueRef instruction)
{
    return unwrap<Instruction>(instruction)->mayReadFromMemory();
}

// LLVM's own range analysis does not look through casts and arithmetic.
static ConstantRange range_of(const Value *value, unsigned depth)
{
    ConstantRange range = computeConstantRange(value, true);
    const auto *instruction = dyn_cast<Instruction>(value);
    if (!instruction || !depth)
        return range;
    auto operand = [&](unsigned index) { return range_of(instruction->getOperand(index), depth - 1); };
    if (isa<TruncInst, ZExtInst, SExtInst>(value))
        return range.intersectWith(operand(0).castOp(cast<CastInst>(value)->getOpcode(), range.getBitWidth()),
                                   ConstantRange::Signed);
    if (const auto *binary = dyn_cast<BinaryOperator>(value))
        return range.intersectWith(operand(0).binaryOp(binary->getOpcode(), operand(1)), ConstantRange::Signed);
    return range;
}

ir_range ir_signed_range(LLVMValueRef value, LLVMModuleRef module)
{
    const Value *integer = unwrap(value);
    if (!integer->getType()->isIntegerTy() || integer->getType()->getIntegerBitWidth() > 64)
        return {INT64_MIN, INT64_MAX};
    KnownBits bits = computeKnownBits(integer, unwrap(module)->getDataLayout());
    ConstantRange range =
        range_of(integer, 5).intersectWith(ConstantRange::fromKnownBits(bits, true), ConstantRange::Signed);
    if (range.isEmptySet())
        return {INT64_MIN, INT64_MAX};
    return {range.getSignedMin().getSExtValue(), range.getSignedMax().getSExtValue()};
}

unsigned ir_trailing_zeros(LLVMValueRef value, LLVMModuleRef module)
{
    return computeKnownBits(unwrap(value), unwrap(module)->getDataLayout()).countMinTrailingZeros();
}

bool ir_describe_offset(LLVMValueRef gep, ir_offset *offset)
{
    const auto *address = unwrap<GetElementPtrInst>(gep);
    SmallMapVector<Value *, APInt, 4> terms;
    APInt constant(64, 0);
    if (!address->getType()->isPointerTy() || !address->collectOffset(address->getDataLayout(), 64, terms, constant) ||
        terms.size() > IR_MAX_TERMS)
        return false;
    offset->constant = constant.getSExtValue();
    offset->count = 0;
    for (const auto &[index, scale] : terms)
        offset->terms[offset->count++] = {wrap(index), scale.getSExtValue()};
    return true;
}

unsigned ir_underlying_objects(LLVMValueRef pointer, LLVMValueRef objects[IR_MAX_OBJECTS])
{
    SmallVector<const Value *> found;
    getUnderlyingObjects(unwrap(pointer), found, nullptr, 32);
    if (found.size() > IR_MAX_OBJECTS)
        return 0;
    transform(found, objects, [](const Value *object) { return wrap(object); });
    return found.size();
}

LLVMValueRef ir_build_intrinsic(LLVMBuilderRef builder, unsigned id, LLVMTypeRef result, const LLVMValueRef *arguments,
                                unsigned count)
{
    SmallVector<Value *> values;
    for (unsigned i = 0; i < count; i++)
        values.push_back(unwrap(arguments[i]));
    return wrap(unwrap(builder)->CreateIntrinsic(unwrap(result), id, values));
}

bool ir_intrinsic_is_elementwise(unsigned id)
{
    return isTriviallyVectorizable(id);
}

bool ir_intrinsic_operand_is_scalar(unsigned id, unsigned operand)
{
    return isVectorIntrinsicWithScalarOpAtArg(id, operand, nullptr);
}

LLVMValueRef ir_build_vector_load(LLVMBuilderRef builder, LLVMTypeRef type, LLVMValueRef pointer, LLVMValueRef mask)
{
    IRBuilder<> &at = *unwrap(builder);
    Constant *zero = Constant::getNullValue(unwrap(type));
    Align element(at.GetInsertBlock()->getDataLayout().getTypeStoreSize(unwrap(type)->getScalarType()));
    if (unwrap(pointer)->getType()->isVectorTy())
        return wrap(at.CreateMaskedGather(unwrap(type), unwrap(pointer), element, unwrap(mask), zero));
    if (mask)
        return wrap(at.CreateMaskedLoad(unwrap(type), unwrap(pointer), Align(1), unwrap(mask), zero));
    return wrap(at.CreateAlignedLoad(unwrap(type), unwrap(pointer), Align(1)));
}

LLVMValueRef ir_build_vector_store(LLVMBuilderRef builder, LLVMValueRef value, LLVMValueRef pointer, LLVMValueRef mask)
{
    IRBuilder<> &at = *unwrap(builder);
    Align element(at.GetInsertBlock()->getDataLayout().getTypeStoreSize(unwrap(value)->getType()->getScalarType()));
    if (unwrap(pointer)->getType()->isVectorTy())
        return wrap(at.CreateMaskedScatter(unwrap(value), unwrap(pointer), element, unwrap(mask)));
    if (mask)
        return wrap(at.CreateMaskedStore(unwrap(value), unwrap(pointer), Align(1), unwrap(mask)));
    return wrap(at.CreateAlignedStore(unwrap(value), unwrap(pointer), Align(1)));
}
