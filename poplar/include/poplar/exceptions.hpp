// The exceptions that Poplar throws.
#pragma once

#include <stdexcept>
#include <string>

namespace poplar {

struct poplar_error : std::runtime_error {
  /// The name of the most derived class.
  std::string type = "poplar_error";

  explicit poplar_error(const std::string &message) : std::runtime_error(message) {}
};

#define TREMULA_ERROR(name, base)                                                                  \
  struct name : base {                                                                             \
    explicit name(const std::string &message) : base(message) { type = #name; }                    \
  };

TREMULA_ERROR(control_program_error, poplar_error)
TREMULA_ERROR(file_load_error, poplar_error)
TREMULA_ERROR(graph_connection_error, poplar_error)
TREMULA_ERROR(graph_cycle_error, poplar_error)
TREMULA_ERROR(graph_memory_allocation_error, poplar_error)
TREMULA_ERROR(graph_object_creation_error, poplar_error)
TREMULA_ERROR(graph_object_load_error, poplar_error)
TREMULA_ERROR(graph_program_compilation_error, poplar_error)
TREMULA_ERROR(graph_recursion_error, poplar_error)
TREMULA_ERROR(graph_replication_error, poplar_error)
TREMULA_ERROR(index_error, poplar_error)
TREMULA_ERROR(invalid_machine_model, poplar_error)
TREMULA_ERROR(invalid_option, poplar_error)
TREMULA_ERROR(invalid_tile_mapping, poplar_error)
TREMULA_ERROR(link_error, poplar_error)
TREMULA_ERROR(memory_elem_constraints_error, poplar_error)
TREMULA_ERROR(missing_graph_profile, poplar_error)
TREMULA_ERROR(missing_perf_estimate, poplar_error)
TREMULA_ERROR(no_environment, poplar_error)
TREMULA_ERROR(no_size_specified, poplar_error)
TREMULA_ERROR(overflow_error, poplar_error)
TREMULA_ERROR(parse_error, poplar_error)
TREMULA_ERROR(profiling_disabled, poplar_error)
TREMULA_ERROR(runtime_error, poplar_error)
TREMULA_ERROR(stream_connection_error, poplar_error)
TREMULA_ERROR(stream_memory_allocation_error, poplar_error)
TREMULA_ERROR(symbol_error, poplar_error)
TREMULA_ERROR(tensor_creation_error, poplar_error)
TREMULA_ERROR(tensor_io_state_error, poplar_error)
TREMULA_ERROR(tensor_metadata_error, poplar_error)
TREMULA_ERROR(type_error, poplar_error)
TREMULA_ERROR(unknown_field, poplar_error)
TREMULA_ERROR(unknown_vertex_type, poplar_error)
TREMULA_ERROR(application_runtime_error, poplar::runtime_error)
TREMULA_ERROR(system_runtime_error, poplar::runtime_error)
TREMULA_ERROR(unrecoverable_runtime_error, system_runtime_error)
TREMULA_ERROR(unknown_runtime_error, system_runtime_error)
#undef TREMULA_ERROR

using missing_cycle_estimate = missing_perf_estimate;

enum class RecoveryAction { IPU_RESET, PARTITION_RESET, FULL_RESET };

struct recoverable_runtime_error : system_runtime_error {
  recoverable_runtime_error(RecoveryAction action, const std::string &message)
      : system_runtime_error(message), recovery(action) {
    type = "recoverable_runtime_error";
  }

  RecoveryAction getRecoveryAction() const { return recovery; }

private:
  RecoveryAction recovery;
};

} // namespace poplar
