/* The functions of QEMU that the plugin calls. Debian ships no header for them, and these have the same signatures in
 * versions 1 to 5 of QEMU's interface for plugins. */
#ifndef MICA_PHASE_QEMU_QEMU_H
#define MICA_PHASE_QEMU_QEMU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint64_t QemuPluginId;
typedef struct QemuBlock QemuBlock;
typedef struct QemuInstruction QemuInstruction;

/* The start of what a plugin is told when it is installed. */
typedef struct {
    const char* instruction_set;
} QemuInfo;

enum { QEMU_NO_REGISTERS = 0, QEMU_LOADS_AND_STORES = 3 };

typedef void QemuOnTranslation(QemuPluginId, QemuBlock*);
typedef void QemuOnExecution(unsigned cpu, void* data);
typedef void QemuOnAccess(unsigned cpu, uint32_t description, uint64_t address, void* data);
typedef void QemuOnCall(QemuPluginId, unsigned cpu, int64_t number, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                        uint64_t, uint64_t, uint64_t);
typedef void QemuOnReturn(QemuPluginId, unsigned cpu, int64_t number, int64_t result);
typedef void QemuOnExit(QemuPluginId, void* data);

void qemu_plugin_register_vcpu_tb_trans_cb(QemuPluginId, QemuOnTranslation*);
void qemu_plugin_register_vcpu_syscall_cb(QemuPluginId, QemuOnCall*);
void qemu_plugin_register_vcpu_syscall_ret_cb(QemuPluginId, QemuOnReturn*);
void qemu_plugin_register_atexit_cb(QemuPluginId, QemuOnExit*, void* data);

/* The first is called before the instruction runs, and the second after each access that has succeeded. */
void qemu_plugin_register_vcpu_insn_exec_cb(QemuInstruction*, QemuOnExecution*, int registers, void* data);
void qemu_plugin_register_vcpu_mem_cb(QemuInstruction*, QemuOnAccess*, int registers, int directions, void* data);

size_t qemu_plugin_tb_n_insns(const QemuBlock*);
QemuInstruction* qemu_plugin_tb_get_insn(const QemuBlock*, size_t index);
size_t qemu_plugin_insn_size(const QemuInstruction*);
uint64_t qemu_plugin_insn_vaddr(const QemuInstruction*);
void* qemu_plugin_insn_haddr(const QemuInstruction*); /* where its bytes are in QEMU's process */
unsigned qemu_plugin_mem_size_shift(uint32_t description);
bool qemu_plugin_mem_is_store(uint32_t description);

#endif
