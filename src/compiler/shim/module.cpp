/* See module.h. */
#include <llvm/ADT/SetVector.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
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

/* No struct may hold these types, but an array may hold events. */
class OpaqueTypes : public ValueMapTypeRemapper
{
  public:
    Type *remapType(Type *type) override
    {
        if (auto *opaque = dyn_cast<TargetExtType>(type)) {
            StringRef name = opaque->getName();
            unsigned space = name.ends_with("Image") || name.ends_with("Pipe") ? 1 : name.ends_with("Sampler") ? 2 : 0;
            return PointerType::get(type->getContext(), space);
        }
        if (auto *array = dyn_cast<ArrayType>(type))
            return ArrayType::get(remapType(array->getElementType()), array->getNumElements());
        auto *function = dyn_cast<FunctionType>(type);
        if (!function)
            return type;
        SmallVector<Type *> parameters;
        for (Type *parameter : function->params())
            parameters.push_back(remapType(parameter));
        return FunctionType::get(remapType(function->getReturnType()), parameters, function->isVarArg());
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
    OpaqueTypes types;
    for (Function &function : make_early_inc_range(module)) {
        auto *type = cast<FunctionType>(types.remapType(function.getFunctionType()));
        if (types.occur_in(function)) {
            ValueToValueMapTy same;
            RemapFunction(function, same, RF_IgnoreMissingLocals | RF_NoModuleLevelChanges, &types);
        }
        if (type == function.getFunctionType())
            continue;
        Function *copy = Function::Create(type, function.getLinkage(), function.getAddressSpace());
        module.getFunctionList().insert(function.getIterator(), copy);
        copy->takeName(&function);
        copy->copyAttributesFrom(&function);
        copy->copyMetadata(&function, 0);
        copy->splice(copy->begin(), &function);
        for (Argument &argument : function.args()) {
            argument.mutateType(type->getParamType(argument.getArgNo()));
            argument.replaceAllUsesWith(copy->getArg(argument.getArgNo()));
        }
        function.replaceAllUsesWith(copy);
        function.eraseFromParent();
    }
}
