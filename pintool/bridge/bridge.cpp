// The one door between Python and the native core. mica_phase/system/_core_types.pyi has its types.
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "../analyses/instruction_classes.h"
#include "../core/stream_reader.h"
#include "../core/trace_reader.h"
#include "../host/core_probes.h"

namespace nb = nanobind;
using namespace mica;

namespace {

nb::bytes as_bytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }
template <class T>
nb::bytes as_bytes(const std::vector<T>& values) {
    return nb::bytes(values.data(), values.size() * sizeof(T));
}

// `fields` is a Decoded of mica_phase/isa/decoded.py.
Decoded as_decoded(const nb::object& fields) {
    Decoded decoded{
        .kind = nb::cast<u8>(fields[0]),
        .traits = nb::cast<Traits>(fields[1]),
        .register_operands = nb::cast<u8>(fields[2]),
        .reads = nb::cast<std::vector<u8>>(fields[3]),
        .writes = nb::cast<std::vector<u8>>(fields[4]),
        .load_sizes = nb::cast<std::vector<u32>>(fields[5]),
        .store_sizes = nb::cast<std::vector<u32>>(fields[6]),
        .address_reads = nb::cast<u8>(fields[7]),
        .groups = nb::cast<u64>(fields[8]),
        .call_number_register = nb::cast<u8>(fields[9]),
        .writes_back = nb::cast<bool>(fields[10]),
    };
    // The analyses index their tables with these.
    auto is_register = [](u8 id) { return id <= flags_register; };
    const bool in_range = decoded.kind < kind_names.size() && decoded.address_reads <= decoded.reads.size() &&
                          decoded.writes_back <= decoded.writes.size() &&
                          std::ranges::all_of(decoded.reads, is_register) &&
                          std::ranges::all_of(decoded.writes, is_register);
    if (!in_range) throw std::invalid_argument("the decoder gave a kind or a register that does not exist");
    return decoded;
}

// The reader runs without Python's lock, so both of these take it.
Decoder python_decoder(nb::callable decode) {
    return [decode](std::string_view code) {
        nb::gil_scoped_acquire locked;
        return as_decoded(decode(as_bytes(code)));
    };
}

DecoderFinder python_decoder_finder(nb::callable find_decoder) {
    return [find_decoder](const std::string& isa) {
        nb::gil_scoped_acquire locked;
        return python_decoder(nb::cast<nb::callable>(find_decoder(isa)));
    };
}

CallKindsFinder python_call_kinds_finder(nb::callable find_call_kinds) {
    return [find_call_kinds](const std::string& isa) {
        nb::gil_scoped_acquire locked;
        return nb::cast<std::vector<u8>>(find_call_kinds(isa));
    };
}

nb::dict trait_bits() {
    nb::dict bits;
    for (const NamedTrait& trait : named_traits) bits[trait.name] = trait.bit;
    return bits;
}

// mica_phase/capture/recording.py names the fields of a row.
nb::list take_rows(Pipeline& pipeline) {
    nb::list rows;
    for (Row& row : pipeline.lanes().take_rows()) {
        std::vector<u64> counts, blocks;
        for (const auto& lane : row.counts) counts.insert(counts.end(), lane.begin(), lane.end());
        counts.insert(counts.end(), row.notes.begin(), row.notes.end());
        blocks.reserve(3 * row.blocks.size());
        for (const BlockCount& count : row.blocks)
            blocks.insert(blocks.end(), {count.block->id, count.executions, count.first - row.start});
        rows.append(
            nb::make_tuple(row.stream, int(row.kind), row.start, row.instructions, as_bytes(counts), as_bytes(blocks)));
    }
    return rows;
}

// The words of each block are the BLOCK_FIELDS of the journal.
nb::bytes blocks_from(Pipeline& pipeline, size_t first) {
    std::vector<u64> words;
    for (const Block* block : std::span(pipeline.code().blocks()).subspan(first))
        words.insert(words.end(), {block->file, block->offset, block->address, block->bytes, block->length});
    return as_bytes(words);
}

nb::tuple code_counts(Pipeline& pipeline) {
    const CodeCounts counts = pipeline.code_counts();
    return nb::make_tuple(counts.names, as_bytes(counts.instructions), as_bytes(counts.counts),
                          as_bytes(counts.values));
}

// The length and the classes of each instruction of each block.
nb::tuple instructions(Pipeline& pipeline) {
    std::vector<u8> lengths;
    std::vector<u32> classes;
    for (const Block* block : pipeline.code().blocks())
        for (const Form* form : block->instructions()) {
            lengths.push_back(form->length);
            classes.push_back(classes_of(*form));
        }
    return nb::make_tuple(class_names(), as_bytes(lengths), as_bytes(classes));
}

}  // namespace

NB_MODULE(core, module) {
    using unlocked = nb::call_guard<nb::gil_scoped_release>;
    nb::set_leak_warnings(false);
    module.attr("ANALYSES") = analysis_names();
    module.attr("KINDS") = std::vector<std::string>(kind_names.begin(), kind_names.end());
    module.attr("CALL_KINDS") = std::vector<std::string>(call_kind_names.begin(), call_kind_names.end());
    module.attr("WAIT_EVENTS") = std::vector<std::string>(wait_event_names.begin(), wait_event_names.end());
    module.attr("TRAITS") = trait_bits();
    module.attr("FLAGS_REGISTER") = flags_register;
    module.def("clock_rate", clock_rate, unlocked());
    module.def("crowding", crowding);

    nb::class_<Settings>(module, "Settings")
        .def(nb::init<>())
        .def_rw("analyses", &Settings::analyses)
        .def_rw("mica_definitions", &Settings::mica_definitions)
        .def_rw("block_shift", &Settings::block_shift)
        .def_rw("page_shift", &Settings::page_shift)
        .def_rw("ilp_windows", &Settings::ilp_windows)
        .def_rw("groups", &Settings::groups)
        .def_rw("interval", &Settings::interval)
        .def_rw("grain", &Settings::grain)
        .def_rw("skip", &Settings::skip)
        .def_rw("limit", &Settings::limit)
        .def_rw("regions", &Settings::regions)
        .def_rw("sample", &Settings::sample)
        .def_rw("workers", &Settings::workers);

    nb::class_<Pipeline>(module, "Pipeline")
        .def(nb::init<const Settings&>())
        .def("count_names", &Pipeline::count_names)
        .def("analysis_seconds", [](Pipeline& pipeline) { return pipeline.lanes().seconds(); })
        .def("drain", &Pipeline::drain, unlocked())
        .def("when_rows_pile_up", &Pipeline::when_rows_pile_up, nb::arg().none())
        .def("take_rows", take_rows)
        .def("blocks_from", blocks_from)
        .def("instructions", instructions)
        .def("code_counts", code_counts)
        .def("files",
             [](Pipeline& pipeline) {
                 nb::list files;
                 for (const auto& file : pipeline.code().files())
                     files.append(nb::make_tuple(as_bytes(file.path), file.asks_cpu));
                 return files;
             })
        .def_prop_ro("isa", &Pipeline::isa)
        .def_prop_ro("executed", &Pipeline::executed)
        .def_prop_ro("peak_bytes", &Pipeline::peak_bytes)
        .def_prop_ro("limit_reached", &Pipeline::limit_reached)
        .def_prop_ro("saw_region_mark", &Pipeline::saw_region_mark);

    nb::class_<Process>(module, "Process")
        .def(nb::init<int, u64>())
        .def_ro("pid", &Process::pid)
        .def_ro("started", &Process::started)
        .def("is_running", is_running);

    nb::class_<StreamReader>(module, "StreamReader")
        .def(
            "__init__",
            [](StreamReader* self, Pipeline& pipeline, nb::callable find_decoder, nb::callable find_call_kinds) {
                new (self) StreamReader(pipeline, python_decoder_finder(find_decoder),
                                        python_call_kinds_finder(find_call_kinds));
            },
            nb::keep_alive<1, 2>())
        .def_prop_ro("path", &StreamReader::path)
        .def("pump", &StreamReader::pump, unlocked())
        .def("live_processes", &StreamReader::live_processes)
        .def("process_died", &StreamReader::process_died, unlocked())
        .def("inputs", [](StreamReader& reader) { return std::vector(reader.inputs().begin(), reader.inputs().end()); })
        .def("pids", [](StreamReader& reader) { return std::vector(reader.pids().begin(), reader.pids().end()); })
        .def("wait_events", [](StreamReader& reader) { return as_bytes(reader.wait_events()); })
        .def("set_paused", &StreamReader::set_paused)
        .def("close", &StreamReader::close)
        .def("streams_from",
             [](StreamReader& reader, size_t first) {
                 nb::list streams;
                 for (const StreamInfo& info : std::span(reader.streams()).subspan(first))
                     streams.append(
                         nb::make_tuple(info.process, info.thread, info.parent, info.forked, as_bytes(info.program)));
                 return streams;
             })
        .def("take_incidents", [](StreamReader& reader) {
            nb::list incidents;
            for (const Incident& incident : reader.take_incidents())
                incidents.append(
                    nb::make_tuple(incident.kind, as_bytes(incident.path), incident.number, as_bytes(incident.code)));
            return incidents;
        });

    nb::class_<TraceReader>(module, "TraceReader")
        .def(nb::init<Pipeline&, const std::string&>(), nb::keep_alive<1, 2>())
        .def("feed",
             [](TraceReader& reader, nb::bytes text) {
                 reader.feed({text.c_str(), text.size()});
             })
        .def("finish", &TraceReader::finish);
}
