// Runs generated code, and names it in a map for perf, as a JIT and as `python -X perf` do.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef void Interpreter(long rounds);
typedef void Trampoline(long rounds, Interpreter* interpreter);
static Trampoline *outer, *inner;

// The interpreter's loop. The outer function calls the inner one, which does three times its work.
__attribute__((noinline)) void _PyEval_EvalFrameDefault(long rounds) {
    for (long i = 0; i < rounds; i++) __asm__ volatile("nop; nop; nop");
    if (rounds == 5000) inner(30000, _PyEval_EvalFrameDefault);
    for (long i = 0; i < rounds; i++) __asm__ volatile("nop; nop; nop");
}

int main(int argc, char** argv) {
    const unsigned char trampoline[] = {0x50, 0xff, 0xd6, 0x58, 0xc3};  // push rax; call rsi; pop rax; ret
    const unsigned char loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};  // dec rdi; jnz back; ret
    char* code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    outer = memcpy(code, trampoline, sizeof trampoline);
    inner = memcpy(code + 16, trampoline, sizeof trampoline);
    Interpreter* compiled = memcpy(code + 32, loop, sizeof loop);

    char path[64];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    puts(path);
    if (argc > 1) {
        FILE* map = fopen(path, "w");
        fprintf(map, "%lx 6 replaced since\nnot an entry\n%lx 6 JS:*hot /%s/loop.js:1:%d\n", (long)compiled,
                (long)compiled, argv[1], argc);
        fprintf(map, "%p 0x5 py::outer:a.py\r\n%lx 5 py::inner:a.py\n", outer, (long)inner);
        fclose(map);
    }
    for (int i = 0; i < 20; i++) outer(5000, _PyEval_EvalFrameDefault);
    compiled(1000000);
}
