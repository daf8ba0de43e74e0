"""The stalls analysis, one instruction and one core at a time, with lists and dictionaries in place of fast tables.

It follows docs/characteristics.md. The hashes are part of the definition, so they are the same as the native ones.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

DATA_DISTANCES = [512 * 4**step for step in range(8)]
OTHER_DISTANCES = [128 * 4**step for step in range(4)]
COLD = float("inf")
CYCLE = 12  # times are in twelfths of a cycle


def scramble(key):
    return key * 0x9E3779B97F4A7C15 % 2**64


def sampled_slots(instructions, interval):
    """Of 512 instructions: one in each period, where the places take turns in a shuffled order."""
    slots = min(max(interval // 1024, 1), 32)
    order, chosen = list(range(slots)), {0}
    for period in range(1, instructions // (512 * slots) + 1):
        mixed, turn = scramble(period), period % slots
        other = turn + (scramble(mixed ^ mixed >> 32) >> 32) % (slots - turn)
        order[turn], order[other] = order[other], order[turn]
        chosen.add(period * slots + order[turn])
    return chosen


def blocks_of(stream, interval):
    """Straight-line code, up to a branch, 100 instructions or the end of an interval: (position, instructions)."""
    block, length = [], 0
    for position, instruction in enumerate(stream):
        starts_anew = block and (block[-1].taken is not None or instruction.pc != block[-1].pc + block[-1].size)
        if starts_anew or length == 100:
            length = 0
        if block and (length == 0 or position % interval == 0):
            yield position - len(block), block
            block = []
        block.append(instruction)
        length += 1
    yield len(stream) - len(block), block


class FilteredStack:
    def __init__(self, bits):
        self.bits, self.filter, self.stack = bits, {}, []

    def distance(self, unit):
        """None if the filter has it."""
        place = (unit ^ unit >> self.bits) % 2**self.bits
        if self.filter.get(place) == unit:
            return None
        self.filter[place] = unit
        distance = COLD
        if unit in self.stack:
            distance = self.stack.index(unit)
            self.stack.remove(unit)
        self.stack.insert(0, unit)
        return distance


def count_miss(counts, name, distance, thresholds):
    counts[f"missed_{name}_cold"] += distance == COLD
    for threshold in thresholds:
        counts[f"missed_{name}_ge_{threshold}"] += threshold <= distance < COLD


class Gehl:
    def __init__(self):
        self.weights, self.path = Counter(), 0

    def mispredicts(self, branch, taken):
        keys = [
            (length, (scramble(self.path % 2**length) ^ scramble(branch % 2**32)) >> 50) for length in (0, 8, 24, 64)
        ]
        total = sum(self.weights[key] for key in keys)
        is_right = (total > 0) == taken
        is_sure = total > 6 if taken else total < -5
        if not is_sure:
            for key in keys:
                self.weights[key] = min(max(self.weights[key] + (1 if taken else -1), -15), 15)
        return not is_right

    def jump(self, target):
        self.path = (self.path << 1 ^ scramble(target % 2**32) >> 48) % 2**64


class Access(NamedTuple):
    word: int
    is_store: bool
    distance: float = 0
    is_regular: bool = False
    far_page: bool = False
    is_strided: bool = False
    is_stream: bool = False
    walks: bool = False
    detailed_distance: float = 0  # longer than `distance` after a conflict, or for a new block of an old page
    crowds_set: bool = False


class Caches:
    """Six with eight ways. A page lies in a frame that is as good as random."""

    def __init__(self):
        self.sets = defaultdict(list)

    def missed(self, block):
        """The sizes of the caches that miss."""
        mixed = scramble(block // 64)
        physical = (scramble(mixed ^ mixed >> 32) >> 32) * 64 + block % 64
        sizes = []
        for size in DATA_DISTANCES[:6]:
            ways = self.sets[size, physical % (size // 8)]
            hits = block in ways
            ways[:] = [block, *(other for other in ways if other != block)][:8]
            if hits:
                break
            sizes.append(size)
        return sizes


class Forwarding:
    def __init__(self):
        self.stores, self.position = {}, 0

    def execute(self, counts, instruction):
        for address, size in (*instruction.loads, *instruction.stores):
            counts["sampled_splits"] += address // 64 != (address + size - 1) // 64
        for address, size in instruction.loads:
            stored, position = self.stores.get(address // 8 % 256, (set(), 0))
            loaded = set(range(address, address + size))
            if stored & loaded and self.position - position < 64:
                counts.update(sampled_forwards=1, sampled_failed_forwards=not loaded <= stored)
        for address, size in instruction.stores:
            self.stores[address // 8 % 256] = set(range(address, address + size)), self.position
        self.position += 1


class Crowding:
    def __init__(self):
        self.misses, self.last_crowded = defaultdict(list), {}
        self.free, self.now = Counter(), 0

    def miss(self, block, position):
        """Whether it is the ninth of its set within 512 instructions."""
        positions = self.misses[block % 64]
        positions.append(position)
        return len(positions) > 8 and position - positions[-9] < 512

    def execute(self, counts, accesses, position):
        for access in accesses:
            place = access.word // 8 % 64
            if access.crowds_set:
                self.last_crowded[place] = position
            if place in self.last_crowded and position - self.last_crowded[place] < 128:
                self.free[place] = max(self.free[place], self.now) + (20 if access.is_store else 8)
                wait = max(self.free[place] - 64 - self.now, 0)
                self.now += wait
                counts["sampled_crowded_cycles"] += wait


class Memory:
    def __init__(self):
        self.caches, self.crowding = Caches(), Crowding()
        self.blocks, self.pages = FilteredStack(9), FilteredStack(6)
        self.last_of_operand, self.last_in_page = defaultdict(lambda: (0, 0)), Counter()

    def access(self, counts, position, operand, is_store, address, size):
        access = Access(address // 8, is_store)
        page_distance, conflict, crowds_set = 0, 0, False
        for block in range(address // 64, address // 64 + max(size // 64, 1)):
            counts["string_blocks"] += block > address // 64
            distance = self.blocks.distance(block)
            missed = self.caches.missed(block)
            counts.update(f"data_misses_in_{blocks}" for blocks in missed)
            if missed and size < 128:
                crowds_set = self.crowding.miss(block, position)
                for blocks in missed:
                    if (distance or 0) < blocks:
                        counts[f"conflicts_in_{blocks}"] += 1
                        conflict = blocks
            if distance is None:
                continue
            repeats_step, is_neighbour = self.pattern(operand, block)
            is_regular = repeats_step or is_neighbour
            is_strided = is_regular and not is_neighbour
            for threshold in DATA_DISTANCES[::2]:
                counts[f"missed_strided_ge_{threshold}"] += is_strided and threshold <= distance < COLD
            kind = f"{'regular' if is_regular else 'scattered'}_{'store' if is_store else 'load'}"
            count_miss(counts, kind, distance, DATA_DISTANCES)
            access = access._replace(
                distance=distance, is_regular=is_regular, is_strided=is_strided, is_stream=repeats_step and is_neighbour
            )
            if (found := self.pages.distance(block // 64)) is not None:
                page_distance = found
                count_miss(counts, "page", page_distance, OTHER_DISTANCES)
                walks = 1024 + scramble(block // 64) // 2**53 <= page_distance < COLD
                counts["page_walks"] += walks
                access = access._replace(far_page=2048 <= page_distance < COLD, walks=walks)
        is_in_old_page = access.distance == COLD and 128 <= page_distance < COLD
        detailed_distance = 64 * page_distance if is_in_old_page else max(access.distance, conflict)
        return access._replace(detailed_distance=detailed_distance, crowds_set=crowds_set)

    def pattern(self, operand, block):
        last, last_step = self.last_of_operand[operand]
        step = (block - last) % 2**32
        self.last_of_operand[operand] = block, step
        neighbour, self.last_in_page[block // 64 % 64] = self.last_in_page[block // 64 % 64], block
        return step == last_step, (block - neighbour + 2) % 2**32 <= 4


class Core:
    """`caches` are the sizes of the second and third, in blocks; without them, memory is perfect."""

    def __init__(self, width, window, mispredicts=True, caches=None, ordered=False, detailed=False, strides=True):
        self.detailed, self.prefetches_strides = detailed, strides
        self.slot, self.window = CYCLE // width, window
        self.mispredicts, self.caches, self.ordered = mispredicts, caches, ordered
        self.dispatch = self.last_done = self.store_addresses = 0
        self.registers, self.free, self.retired = Counter(), Counter(), [0] * window
        self.stores = {0: (0, 0)}

    def enter(self, jumped, code_distance, mispredicted):
        if jumped:
            self.dispatch += CYCLE // 2
        if not self.mispredicts:
            return
        delays = {128: 1, 512: 4, 2048: 5, 8192: 20}
        self.dispatch += CYCLE * max((delay for least, delay in delays.items() if code_distance >= least), default=0)
        if mispredicted:
            self.dispatch = max(self.dispatch, self.last_done + 15 * CYCLE)

    def occupy(self, unit, duration):
        start = max(self.free[unit], self.dispatch)
        self.free[unit] = start + duration
        return start

    def miss_delay(self, distance):
        if not self.caches:
            return 0
        second, third = self.caches
        latency = 14 if distance < second or distance == COLD else 50 if distance < third else 300
        return (latency - 4) * CYCLE

    def execute(self, instruction, accesses):
        """In a trace every operation takes one cycle, and all inputs of an access may be part of its address."""
        slot = self.slot if instruction.taken is None else 0
        self.dispatch = max(self.dispatch + slot, self.retired[-self.window])
        ready = inputs = max([self.dispatch, *(self.registers[register] for register in instruction.reads)])
        written = None
        for access in accesses[:16]:
            start, delay = inputs, 0
            distance = access.detailed_distance if self.detailed else access.distance
            if distance >= 512 and self.detailed and access.is_stream:
                fill = 2 * CYCLE if self.caches else 0
                start = max(start, self.occupy("misses", self.miss_delay(distance) // 32 + fill))
            elif distance >= 512:
                delay = self.miss_delay(distance)
                start = max(start, self.occupy("misses", delay // 16))
                if access.is_regular and (self.prefetches_strides or not access.is_strided):
                    delay //= 8
                if (access.walks if self.detailed else access.far_page) and self.caches:
                    delay += 60 * CYCLE
            stored_word, stored_at = self.stores.get(access.word % 256, (None, 0))
            if access.is_store:
                ready = max(ready, start, self.occupy("stores", 3 * self.slot))
                if self.ordered:
                    self.store_addresses = max(self.store_addresses, inputs + CYCLE)
                written = access.word
                self.stores[written % 256] = written, stored_at
            else:
                start = max(start, self.store_addresses, self.occupy("loads", 2 * self.slot))
                ready = max(ready, start + delay + 4 * CYCLE)
                if stored_word == access.word:
                    ready = max(ready, stored_at + 4 * CYCLE)
        self.last_done = ready + CYCLE
        for register in instruction.writes:
            self.registers[register] = self.last_done
        if written is not None:
            self.stores[written % 256] = written, self.last_done
        self.retired.append(max(self.retired[-1], self.last_done))


def reference_cores():
    medium = (8192, 131072)
    return {
        "ideal": Core(4, 256, mispredicts=False),
        "branches": Core(4, 256),
        "memory": Core(4, 256, mispredicts=False, caches=medium),
        "medium": Core(4, 256, caches=medium),
        "large": Core(6, 512, caches=(32768, 524288)),
        "small": Core(2, 64, caches=(8192, 32768)),
        "medium_ordered": Core(4, 256, caches=medium, ordered=True),
        "large_ordered": Core(6, 256, caches=(8192, 524288), ordered=True),
        "wide_ideal": Core(6, 256, mispredicts=False, detailed=True),
        "wide_branches": Core(6, 256, detailed=True),
        "wide_memory": Core(6, 256, mispredicts=False, caches=medium, detailed=True),
        "wide": Core(6, 256, caches=medium, detailed=True),
        "wide_streams": Core(6, 256, caches=medium, detailed=True, strides=False),
        "wide_large": Core(6, 512, caches=(32768, 524288), detailed=True),
        "wide_small_cache": Core(6, 256, caches=(8192, 32768), detailed=True),
        "wide_small_window": Core(6, 64, caches=medium, detailed=True),
    }


def analyse_stalls(stream, interval):
    """A Counter for each interval."""
    rows = [Counter() for _ in range(0, len(stream), interval)]
    code, memory, predictor, cores = FilteredStack(7), Memory(), Gehl(), reference_cores()
    forwarding, code_caches = Forwarding(), Caches()
    sampled = sampled_slots(len(stream), interval)
    end, after_branch = 0, False
    for position, block in blocks_of(stream, interval):
        counts, start = rows[position // interval], block[0].pc
        jumped = start != end
        mispredicted = after_branch and predictor.mispredicts(end, jumped)
        if jumped:
            predictor.jump(start)
        counts.update(jumps=jumped, mispredicted_conditional=mispredicted)
        code_distance = code.distance(start // 64) or 0
        count_miss(counts, "code", code_distance, OTHER_DISTANCES)
        for line in range(start // 64, (block[-1].pc + block[-1].size - 1) // 64 + 1):
            counts.update(f"code_misses_in_{blocks}" for blocks in code_caches.missed(line)[:4])
        accesses = [_accesses(memory, counts, *each) for each in enumerate(block, position)]
        if position // 512 in sampled:
            counts["sampled_instructions"] += len(block)
            for place, instruction in enumerate(block):
                forwarding.execute(counts, instruction)
                memory.crowding.execute(counts, accesses[place], position + place)
            for name, core in cores.items():
                before = core.retired[-1] // CYCLE
                core.enter(jumped, code_distance, mispredicted)
                for instruction, its_accesses in zip(block, accesses, strict=True):
                    core.execute(instruction, its_accesses)
                counts[f"sampled_cycles_{name}"] += core.retired[-1] // CYCLE - before
        end, after_branch = block[-1].pc + block[-1].size, block[-1].taken is not None
    return rows


def _accesses(memory, counts, position, instruction):
    return [
        memory.access(counts, position, (instruction.pc, index, is_store), is_store, address, size)
        for is_store, operands in ((False, instruction.loads), (True, instruction.stores))
        for index, (address, size) in enumerate(operands)
    ]
