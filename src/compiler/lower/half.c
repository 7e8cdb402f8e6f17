/* Conversions between half precision and wider types. LLVM calls these routines where the CPU has no instruction, and
 * a user's machine need not have the compiler's run-time library. */
#include "compiler/lower/lower.h"

#include <llvm-c/IRReader.h>
#include <llvm-c/Linker.h>

static const char routines[] =
    /* Scaling by 2^112 moves the exponent, and normalises a denormal. */
    "define hidden float @__extendhfsf2(half %x) nounwind {\n"
    "  %short = bitcast half %x to i16\n"
    "  %bits = zext i16 %short to i32\n"
    "  %magnitude = and i32 %bits, 32767\n"
    "  %moved = shl i32 %magnitude, 13\n"
    "  %tiny = bitcast i32 %moved to float\n"
    "  %scaled = fmul float %tiny, 0x46F0000000000000\n"
    "  %finite = bitcast float %scaled to i32\n"
    "  %special = or i32 %moved, 2139095040\n"
    "  %is_special = icmp uge i32 %magnitude, 31744\n"
    "  %unsigned = select i1 %is_special, i32 %special, i32 %finite\n"
    "  %top = and i32 %bits, 32768\n"
    "  %sign = shl i32 %top, 16\n"
    "  %signed = or i32 %unsigned, %sign\n"
    "  %result = bitcast i32 %signed to float\n"
    "  ret float %result\n"
    "}\n"
    /* Adding 2^42 times the value's power of two rounds it to half's 11 bits, which end up lowest in the sum. The
     * value is capped at 65536, which gives infinity, and the power is at least 2^-14, which gives denormals. */
    "define hidden half @__truncdfhf2(double %x) nounwind noinline {\n"
    "  %bits = bitcast double %x to i64\n"
    "  %magnitude = and i64 %bits, u0x7FFFFFFFFFFFFFFF\n"
    "  %capped = call i64 @llvm.umin.i64(i64 %magnitude, i64 u0x40F0000000000000)\n"
    "  %field = lshr i64 %capped, 52\n"
    "  %exponent = call i64 @llvm.umax.i64(i64 %field, i64 1009)\n"
    "  %raised = add i64 %exponent, 42\n"
    "  %power_bits = shl i64 %raised, 52\n"
    "  %power = bitcast i64 %power_bits to double\n"
    "  %value = bitcast i64 %capped to double\n"
    "  %sum = fadd double %value, %power\n"
    "  %significand = bitcast double %sum to i64\n"
    "  %rebased = sub i64 %exponent, 1009\n"
    "  %placed = shl i64 %rebased, 10\n"
    "  %number = add i64 %placed, %significand\n"
    "  %is_nan = icmp ugt i64 %magnitude, u0x7FF0000000000000\n"
    "  %unsigned = select i1 %is_nan, i64 32256, i64 %number\n"
    "  %top = lshr i64 %bits, 48\n"
    "  %sign = and i64 %top, 32768\n"
    "  %signed = or i64 %unsigned, %sign\n"
    "  %short = trunc i64 %signed to i16\n"
    "  %result = bitcast i16 %short to half\n"
    "  ret half %result\n"
    "}\n"
    "define hidden half @__truncsfhf2(float %x) nounwind {\n"
    "  %wide = fpext float %x to double\n"
    "  %result = call half @__truncdfhf2(double %wide)\n"
    "  ret half %result\n"
    "}\n";

static bool is_half(LLVMValueRef value)
{
    return LLVMGetTypeKind(scalar_type(LLVMTypeOf(value))) == LLVMHalfTypeKind;
}

static bool uses_half(const struct unit *unit)
{
    FOR_FUNCTIONS (function, unit)
        FOR_BLOCKS (block, function)
            FOR_INSTRUCTIONS (instruction, block)
                if (is_half(instruction) || (input_count(instruction) && is_half(LLVMGetOperand(instruction, 0))))
                    return true;
    return false;
}

void define_half_conversions(struct unit *unit)
{
    if (!uses_half(unit))
        return;
    LLVMMemoryBufferRef text = LLVMCreateMemoryBufferWithMemoryRange(routines, sizeof routines - 1, "half", true);
    LLVMModuleRef module = NULL;
    char *message = NULL;
    if (LLVMParseIRInContext2(unit->context, text, &module, &message)) {
        unit_fail(unit, "%s", message);
    } else {
        LLVMSetModuleDataLayout(module, unit->layout);
        if (LLVMLinkModules2(unit->module, module))
            unit_fail(unit, "cannot link the half-precision conversions");
    }
    LLVMDisposeMessage(message);
    LLVMDisposeMemoryBuffer(text);
}
