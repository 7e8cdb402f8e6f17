/* See module.h. */
#include <llvm/ADT/SetVector.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Intrinsics.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>
#include <llvm/IR/OptBisect.h>
#include <llvm/Transforms/Utils/ValueMapper.h>

extern "C" {
#include "compiler/shim/module.h"
}

using namespace llvm;

namespace
{

Error keep_reachable(Module &module, Function *root)
{
    SetVector<Constant *> reached;
    auto reach_operands = [&](User &user) {
        for (Value *operand : user.operands())
            if (isa<Constant>(operand) && !isa<ConstantData>(operand))
                reached.insert(cast<Constant>(operand));
    };
    reached.insert(root);
    for (size_t i = 0; i < reached.size(); i++) {
        if (auto *function = dyn_cast<Function>(reached[i])) {
            if (Error error = function->materialize())
                return error;
            for (Instruction &instruction : instructions(function))
                reach_operands(instruction);
        } else {
            reach_operands(*reached[i]);
        }
    }

    SmallVector<GlobalObject *> unused;
    for (GlobalObject &global : module.global_objects()) {
        if (reached.contains(&global))
            continue;
        unused.push_back(&global);
        if (auto *function = dyn_cast<Function>(&global))
            function->deleteBody();
        else if (auto *variable = dyn_cast<GlobalVariable>(&global))
            variable->setInitializer(nullptr);
        /* The reader verifies a module that has source lines, and a declaration cannot be internal. */
        global.setLinkage(GlobalValue::ExternalLinkage);
    }
    /* The reader still refers to every global. */
    if (Error error = module.materializeAll())
        return error;
    for (GlobalObject *global : unused) {
        global->removeDeadConstantUsers();
        if (global->use_empty())
            global->eraseFromParent();
    }
    return Error::success();
}

Expected<std::unique_ptr<Module>> read_bitcode(LLVMContext &context, MemoryBufferRef buffer, const char *root)
{
    if (!root)
        return parseBitcodeFile(buffer, context);
    auto module = getLazyBitcodeModule(buffer, context);
    if (!module)
        return module;
    Function *function = (*module)->getFunction(root);
    if (!function)
        return createStringError("no function is named %s", root);
    if (Error error = keep_reachable(**module, function))
        return error;
    return module;
}

/* Changes some types, and with them the types that are made of those. */
class Retyper : public ValueMapTypeRemapper
{
  public:
    explicit Retyper(function_ref<Type *(Type *)> change) : change(change)
    {
    }

    Type *remapType(Type *type) override
    {
        if (!type->getNumContainedTypes() || isa<TargetExtType>(type))
            return change(type);
        if (Type *known = composites.lookup(type))
            return known;
        SmallVector<Type *> parts;
        for (Type *part : type->subtypes())
            parts.push_back(remapType(part));
        return composites[type] = equal(parts, type->subtypes()) ? type : rebuild(type, parts);
    }

    bool occur_in(Function &function)
    {
        auto changes = [&](Type *type) { return remapType(type) != type; };
        return any_of(instructions(function), [&](Instruction &instruction) {
            if (auto *slot = dyn_cast<AllocaInst>(&instruction))
                return changes(slot->getAllocatedType());
            if (auto *address = dyn_cast<GetElementPtrInst>(&instruction))
                return changes(address->getSourceElementType());
            return changes(instruction.getType()) ||
                   any_of(instruction.operands(), [&](Value *operand) { return changes(operand->getType()); });
        });
    }

  private:
    static Type *rebuild(Type *type, ArrayRef<Type *> parts)
    {
        if (auto *array = dyn_cast<ArrayType>(type))
            return ArrayType::get(parts[0], array->getNumElements());
        if (auto *vector = dyn_cast<VectorType>(type))
            return VectorType::get(parts[0], vector->getElementCount());
        if (auto *function = dyn_cast<FunctionType>(type))
            return FunctionType::get(parts[0], parts.drop_front(), function->isVarArg());
        return StructType::get(type->getContext(), parts, cast<StructType>(type)->isPacked());
    }

    function_ref<Type *(Type *)> change;
    DenseMap<Type *, Type *> composites;
};

/* Gives the function the signature that its body, which is changed already, expects. */
void replace_signature(Function &function, Retyper &types)
{
    for (Argument &argument : function.args())
        for (Attribute attribute : argument.getAttributes())
            if (attribute.isTypeAttribute())
                argument.addAttr(Attribute::get(function.getContext(), attribute.getKindAsEnum(),
                                                types.remapType(attribute.getValueAsType())));
    auto *type = cast<FunctionType>(types.remapType(function.getFunctionType()));
    if (type == function.getFunctionType())
        return;
    Function *copy = Function::Create(type, function.getLinkage(), function.getAddressSpace());
    function.getParent()->getFunctionList().insert(function.getIterator(), copy);
    copy->takeName(&function);
    copy->updateAfterNameChange();
    copy->copyAttributesFrom(&function);
    copy->copyMetadata(&function, 0);
    copy->splice(copy->begin(), &function);
    for (Argument &argument : function.args()) {
        argument.mutateType(type->getParamType(argument.getArgNo()));
        argument.replaceAllUsesWith(copy->getArg(argument.getArgNo()));
    }
    function.replaceAllUsesWith(copy);
    function.eraseFromParent();
    if (std::optional<Function *> renamed = Intrinsic::remangleIntrinsicFunction(copy)) {
        copy->replaceAllUsesWith(*renamed);
        copy->eraseFromParent();
    }
}

/* A cast between two address spaces that become one is no longer valid. */
class CastRemover : public ValueMaterializer
{
  public:
    CastRemover(ValueToValueMapTy &moved, Retyper &types) : moved(moved), types(types)
    {
    }

    Value *materialize(Value *value) override
    {
        auto *change = isa<Constant>(value) ? dyn_cast<AddrSpaceCastOperator>(value) : nullptr;
        if (!change)
            return nullptr;
        Constant *pointer = MapValue(cast<Constant>(change->getPointerOperand()), moved, RF_None, &types, this);
        Type *type = types.remapType(change->getType());
        return pointer->isNullValue() ? Constant::getNullValue(type) : ConstantExpr::getPointerCast(pointer, type);
    }

    static void remove_instructions(Function &function)
    {
        for (Instruction &change : make_early_inc_range(instructions(function)))
            if (isa<AddrSpaceCastInst>(change) && change.getType() == change.getOperand(0)->getType()) {
                change.replaceAllUsesWith(change.getOperand(0));
                change.eraseFromParent();
            }
    }

  private:
    ValueToValueMapTy &moved;
    Retyper &types;
};

} // namespace

LLVMModuleRef module_read(LLVMContextRef context, span bitcode, const char *root, bytes *log)
{
    auto module = read_bitcode(*unwrap(context), {{bitcode.data, bitcode.size}, "program"}, root);
    if (module)
        return wrap(module->release());
    bytes_printf(log, "error: cannot read the program's bitcode: %s\n", toString(module.takeError()).c_str());
    return nullptr;
}

void module_replace_opaque_types(LLVMModuleRef handle)
{
    Module &module = *unwrap(handle);
    auto to_pointer = [](Type *type) -> Type * {
        auto *opaque = dyn_cast<TargetExtType>(type);
        if (!opaque)
            return type;
        StringRef name = opaque->getName();
        unsigned space = name.ends_with("Image") || name.ends_with("Pipe") ? 1 : name.ends_with("Sampler") ? 2 : 0;
        return PointerType::get(type->getContext(), space);
    };
    Retyper types(to_pointer);
    for (Function &function : make_early_inc_range(module)) {
        if (types.occur_in(function)) {
            ValueToValueMapTy same;
            RemapFunction(function, same, RF_IgnoreMissingLocals | RF_NoModuleLevelChanges, &types);
        }
        replace_signature(function, types);
    }
}

void module_move_address_spaces(LLVMModuleRef handle, const unsigned *spaces, unsigned count)
{
    Module &module = *unwrap(handle);
    auto move = [&](Type *type) -> Type * {
        bool moves = type->isPointerTy() && type->getPointerAddressSpace() < count;
        return moves ? PointerType::get(type->getContext(), spaces[type->getPointerAddressSpace()]) : type;
    };
    Retyper types(move);
    ValueToValueMapTy moved;
    CastRemover casts(moved, types);

    SmallVector<GlobalVariable *> variables(make_pointer_range(module.globals()));
    for (GlobalVariable *old : variables) {
        auto *copy = new GlobalVariable(module, types.remapType(old->getValueType()), old->isConstant(),
                                        old->getLinkage(), nullptr, "", nullptr, GlobalValue::NotThreadLocal,
                                        move(old->getType())->getPointerAddressSpace());
        copy->copyAttributesFrom(old);
        copy->takeName(old);
        moved[old] = copy;
    }
    for (GlobalVariable *old : variables)
        if (old->hasInitializer()) {
            Constant *first_value = MapValue(old->getInitializer(), moved, RF_None, &types, &casts);
            cast<GlobalVariable>(moved[old])->setInitializer(first_value);
            old->setInitializer(nullptr);
        }
    for (Function &function : module) {
        RemapFunction(function, moved, RF_IgnoreMissingLocals | RF_NoModuleLevelChanges, &types, &casts);
        CastRemover::remove_instructions(function);
    }
    moved.clear();
    for (Function &function : make_early_inc_range(module))
        replace_signature(function, types);
    for (GlobalVariable *old : variables) {
        old->removeDeadConstantUsers();
        old->eraseFromParent();
    }
}

void module_skip_passes(LLVMModuleRef handle, const char *const *names)
{
    static struct : OptPassGate {
        const char *const *skipped = nullptr;

        bool isEnabled() const override
        {
            return skipped != nullptr;
        }

        bool shouldRunPass(StringRef pass, StringRef /*function*/) const override
        {
            for (const char *const *name = skipped; *name; name++)
                if (pass == *name)
                    return false;
            return true;
        }
    } gate;
    gate.skipped = names;
    unwrap(handle)->getContext().setOptPassGate(gate);
}
