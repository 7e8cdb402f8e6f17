/* See clang.h. */
#include <clang/Basic/DiagnosticParse.h>
#include <clang/Basic/Stack.h>
#include <clang/CodeGen/ModuleBuilder.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Lex/Preprocessor.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/VirtualFileSystem.h>

extern "C" {
#include "compiler/guard.h"
#include "compiler/shim/clang.h"
}

using namespace clang;
namespace vfs = llvm::vfs;
using llvm::sys::fs::file_type;

namespace
{

StringRef text_of(span data)
{
    return {data.data, data.size};
}

hash hash_of(StringRef text)
{
    return hash_span({text.data(), text.size()});
}

vfs::Status status_of(StringRef path, const hash &identity, file_type type, size_t size)
{
    uint64_t halves[2];
    memcpy(halves, identity.bytes, sizeof halves);
    return {path, {halves[0], halves[1]}, {}, 0, 0, size, type, llvm::sys::fs::all_read};
}

class OpenFile : public vfs::File
{
  public:
    OpenFile(StringRef path, const clang_file &file)
        : info(status_of(path, file.identity, file_type::regular_file, file.contents.size)),
          contents(text_of(file.contents))
    {
    }

    llvm::ErrorOr<vfs::Status> status() override
    {
        return info;
    }

    llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>> getBuffer(const Twine &name, int64_t, bool, bool) override
    {
        return llvm::MemoryBuffer::getMemBufferCopy(contents, name);
    }

    std::error_code close() override
    {
        return {};
    }

  private:
    vfs::Status info;
    std::string contents;
};

/* Clang opens the files that it wants and only asks for the status of folders, so every folder is said to exist. */
class JobFiles : public vfs::FileSystem
{
  public:
    explicit JobFiles(const clang_job &job) : job(job)
    {
        for (const clang_header &header : llvm::ArrayRef(job.headers, job.header_count))
            headers.try_emplace(plain_path(Twine(CLANG_HEADER_FOLDER "/") + header.name), header.contents);
    }

    llvm::ErrorOr<vfs::Status> status(const Twine &path) override
    {
        std::string name = path.str();
        return status_of(name, hash_of(name), file_type::directory_file, 0);
    }

    llvm::ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const Twine &path) override
    {
        std::string name = path.str();
        bool in_folder = StringRef(name).starts_with(CLANG_HEADER_FOLDER);
        /* Clang looks for an absolute path in no folder. */
        auto header = headers.find(plain_path(Twine(name[0] == '/' ? CLANG_HEADER_FOLDER : "") + name));
        clang_file file;
        if ((in_folder || name[0] == '/') && header != headers.end())
            file = {hash_of(header->first()), header->second};
        else if (in_folder || !job.open_file(job.context, name.c_str(), &file))
            return std::make_error_code(std::errc::no_such_file_or_directory);
        return std::make_unique<OpenFile>(name, file);
    }

    vfs::directory_iterator dir_begin(const Twine &, std::error_code &error) override
    {
        error = std::make_error_code(std::errc::not_supported);
        return {};
    }

    std::error_code setCurrentWorkingDirectory(const Twine &) override
    {
        return std::make_error_code(std::errc::not_supported);
    }

    llvm::ErrorOr<std::string> getCurrentWorkingDirectory() const override
    {
        return ".";
    }

  private:
    static std::string plain_path(const Twine &path)
    {
        SmallString<128> text;
        path.toVector(text);
        llvm::sys::path::remove_dots(text, true);
        return std::string(text);
    }

    const clang_job &job;
    llvm::StringMap<span> headers;
};

void count_token(const clang_job &job, const Preprocessor &preprocessor, const Token &token)
{
    const SourceManager &sources = preprocessor.getSourceManager();
    const char *reason = job.count_token(job.context, sources.getNextLocalOffset());
    if (reason)
        guard_fail((sources.getExpansionLoc(token.getLocation()).printToString(sources) + ": " + reason).c_str());
}

class Watcher : public PPCallbacks
{
  public:
    Watcher(Preprocessor &preprocessor, const clang_job &job, bool *read_clock)
        : preprocessor(preprocessor), job(job), read_clock(read_clock)
    {
    }

    void MacroExpands(const Token &name, const MacroDefinition &macro, SourceRange, const MacroArgs *) override
    {
        count_token(job, preprocessor, name);
        const IdentifierInfo *word = name.getIdentifierInfo();
        if (macro.getMacroInfo()->isBuiltinMacro())
            *read_clock |= word->isStr("__TIME__") || word->isStr("__DATE__") || word->isStr("__TIMESTAMP__");
    }

    void FileChanged(SourceLocation, FileChangeReason reason, SrcMgr::CharacteristicKind, FileID) override
    {
        if (reason == EnterFile)
            job.count_include(job.context);
    }

    /* Clang does not know all of the device's extensions, but each has a macro. */
    void PragmaOpenCLExtension(SourceLocation location, const IdentifierInfo *name, SourceLocation, unsigned) override
    {
        DiagnosticsEngine &diagnostics = preprocessor.getDiagnostics();
        if (!name->isStr("all") && !name->hasMacroDefinition())
            diagnostics.Report(location, diag::warn_pragma_unsupported_extension) << name;
    }

  private:
    Preprocessor &preprocessor;
    const clang_job &job;
    bool *read_clock;
};

/* Rewrites the strings of an `asm` statement from NVIDIA's dialect into what Clang takes for SPIR. There it knows no
 * output to be a register unless `r` is among its letters, and wants `%%laneid` where `%laneid` is usual. */
class InlinePtx
{
  public:
    explicit InlinePtx(Preprocessor &preprocessor) : preprocessor(preprocessor)
    {
    }

    void operator()(const Token &token)
    {
        /* Only those that go on to the parser raise this count. */
        if (std::exchange(parsed_tokens, preprocessor.getTokenCount()) == preprocessor.getTokenCount())
            return;
        in_statement = token.is(tok::kw_asm) || (in_statement && token.isNot(tok::semi));
        if (!in_statement || token.isNot(tok::string_literal))
            return;
        std::string text = preprocessor.getSpelling(token);
        if (text.size() <= strlen("\"=&f\"") && strchr("=+", text[1]) && strchr("dfhl", text[text.size() - 2]))
            text.insert(text.size() - 1, "r");
        for (size_t at = 0; (at = text.find('%', at)) != std::string::npos; at += 2)
            if (llvm::isAlpha(text[at + 1]))
                text.insert(at, "%");
        preprocessor.CreateString(text, const_cast<Token &>(token), token.getLocation(), token.getLocation());
    }

  private:
    Preprocessor &preprocessor;
    unsigned parsed_tokens = 0;
    bool in_statement = false;
};

void prepare(Preprocessor &preprocessor, const clang_job &job, bool *read_clock)
{
    preprocessor.setPredefines(preprocessor.getPredefines() + job.prelude);
    preprocessor.addPPCallbacks(std::make_unique<Watcher>(preprocessor, job, read_clock));
    preprocessor.setPreprocessToken(true);
    preprocessor.setTokenWatcher([&, rewrite = InlinePtx(preprocessor)](const Token &token) mutable {
        count_token(job, preprocessor, token);
        if (job.takes_ptx)
            rewrite(token);
    });
}

class Preprocess : public PreprocessorFrontendAction
{
  public:
    explicit Preprocess(const clang_job &job) : job(job)
    {
    }

  private:
    void ExecuteAction() override
    {
        Preprocessor &preprocessor = getCompilerInstance().getPreprocessor();
        prepare(preprocessor, job, &read_clock);
        preprocessor.getDiagnostics().setSuppressAllDiagnostics(true);
        preprocessor.EnterMainSourceFile();
        preprocessor.LexTokensUntilEOF();
    }

    const clang_job &job;
    bool read_clock = false;
};

/* Unlike Clang's own actions, this one sets up no optimiser and no back end. */
class EmitModule : public ASTFrontendAction
{
  public:
    EmitModule(llvm::LLVMContext &context, const clang_job &job, bool *read_clock)
        : context(context), job(job), read_clock(read_clock)
    {
    }

    std::unique_ptr<llvm::Module> module;

  private:
    std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &compiler, StringRef) override
    {
        prepare(compiler.getPreprocessor(), job, read_clock);
        auto consumer = CreateLLVMCodeGen(compiler, "program", context);
        generator = consumer.get();
        return consumer;
    }

    void EndSourceFileAction() override
    {
        module = generator->ReleaseModule();
    }

    llvm::LLVMContext &context;
    const clang_job &job;
    bool *read_clock;
    CodeGenerator *generator = nullptr;
};

/* Clang limits its errors, but not its warnings and notes. */
class BriefPrinter : public TextDiagnosticPrinter
{
  public:
    BriefPrinter(llvm::raw_ostream &stream, DiagnosticOptions &options)
        : TextDiagnosticPrinter(stream, options), stream(stream)
    {
    }

    void HandleDiagnostic(DiagnosticsEngine::Level level, const Diagnostic &diagnostic) override
    {
        if (level >= DiagnosticsEngine::Error || (count++ < CLANG_MOST_WARNINGS && stream.tell() < CLANG_WARNING_BYTES))
            TextDiagnosticPrinter::HandleDiagnostic(level, diagnostic);
        else if (!std::exchange(is_full, true))
            stream << "note: further warnings and notes are left out\n";
    }

  private:
    llvm::raw_ostream &stream;
    size_t count = 0;
    bool is_full = false;
};

bool execute(const clang_job &job, FrontendAction &action, llvm::raw_ostream &stream)
{
    auto invocation = std::make_shared<CompilerInvocation>();
    BriefPrinter printer(stream, invocation->getDiagnosticOpts());
    DiagnosticOptions no_options;
    DiagnosticsEngine early(DiagnosticIDs::create(), no_options, &printer, false);
    if (!CompilerInvocation::CreateFromArgs(*invocation, {job.arguments, job.argument_count}, early))
        return false;
    llvm::MemoryBufferRef source(text_of(job.source), "<source>");
    invocation->getFrontendOpts().Inputs = {FrontendInputFile(source, InputKind(Language::OpenCL))};
    CompilerInstance compiler(invocation);
    compiler.setVirtualFileSystem(llvm::makeIntrusiveRefCnt<JobFiles>(job));
    compiler.createDiagnostics(&printer, false);
    compiler.getDiagnostics().setSeverity(diag::warn_pragma_unknown_extension, diag::Severity::Ignored, {});
    compiler.setVerboseOutputStream(llvm::nulls());
    return compiler.ExecuteAction(action);
}

} // namespace

LLVMModuleRef clang_compile(LLVMContextRef context, const clang_job *job, bool *read_clock, bytes *log)
{
    /* At this distance from the bottom, Clang would move to a new and small stack, whose overflow nobody could report.
     * Further on it stays where it is. */
    noteBottomOfStack();
    void *skipped = alloca(DesiredStackSize);
    __asm__ volatile("" : : "r"(skipped));

    std::string messages;
    llvm::raw_string_ostream stream(messages);
    EmitModule action(*llvm::unwrap(context), *job, read_clock);
    bool succeeded = execute(*job, action, stream);
    bytes_append(log, messages.data(), messages.size());
    return succeeded ? llvm::wrap(action.module.release()) : nullptr;
}

void clang_preprocess(const clang_job *job)
{
    Preprocess action(*job);
    execute(*job, action, llvm::nulls());
}
