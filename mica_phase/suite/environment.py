"""The environment of every workload: one thread, fixed hash seeds, and the same code natively as under Valgrind."""

PATH = "/usr/bin:/bin:/usr/games:/usr/local/bin"

ENVIRONMENT = {
    "PATH": PATH,
    "HOME": "/nonexistent",  # no start-up files
    "LC_ALL": "C",
    "TZ": "UTC",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    "PERL_HASH_SEED": "0",
    "PERL_PERTURB_KEYS": "0",
    # Valgrind hides AVX-512, SHA, ADX, VAES, VPCLMULQDQ and GFNI, so the native run must do without them too.
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW,-AVX512DQ,-AVX512CD,-RTM",
    "OPENSSL_ia32cap": "~0:~0xfffffffffc2b0000",
}
