"""Every collective of the hccl back end, against sums and slices that each rank works out alone."""

import copy
import os
import unittest
from datetime import timedelta

import numpy as np
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
import torch.distributed.tensor as dtensor
import torch_npu

import foothill

RANK, RANKS = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
EVERY = range(RANKS)
NEXT, PREVIOUS = (RANK + 1) % RANKS, (RANK - 1) % RANKS
NUMBERS = torch.float32, torch.float16, torch.bfloat16, torch.int8, torch.int32, torch.int64


def values(rank, *shape, dtype=torch.float32):
    """Small integers, whose sums are exact in every dtype."""
    generator = torch.Generator().manual_seed(rank)
    return torch.randint(-5, 6, shape, generator=generator).to(dtype)


def mine(*shape, **options):
    return values(RANK, *shape, **options).npu()


def everyones(*shape, **options):
    return torch.stack([values(rank, *shape, **options) for rank in EVERY])


def blank(*shape, dtype=torch.float32):
    return torch.full(shape, 99.0).to(dtype).npu()


def same(got, want):
    torch.testing.assert_close(got, want, rtol=0, atol=0, check_device=False)


class Collectives(unittest.TestCase):
    def test_all_reduce(self):
        for dtype in NUMBERS:
            x = mine(3, 4, dtype=dtype)
            dist.all_reduce(x)
            same(x, everyones(3, 4, dtype=dtype).sum(0).to(dtype))
        oracles = {"MAX": torch.amax, "MIN": torch.amin, "PRODUCT": torch.prod, "AVG": torch.mean}
        for name, oracle in oracles.items():
            x = mine(7)
            dist.all_reduce(x, getattr(dist.ReduceOp, name), async_op=True).wait()
            same(x, oracle(everyones(7), 0))

    def test_a_slice_is_reduced_and_its_neighbours_are_not(self):
        x, want = mine(3, 4), values(RANK, 3, 4)
        dist.all_reduce(x[1])
        want[1] = everyones(3, 4).sum(0)[1]
        same(x, want)

    def test_broadcast_and_reduce(self):
        x, y = mine(5, dtype=torch.bfloat16), mine(5)
        dist.broadcast(x, 1)
        dist.reduce(y, 1)
        same(x, values(1, 5, dtype=torch.bfloat16))
        same(y, everyones(5).sum(0) if RANK == 1 else values(RANK, 5))

    def test_all_gather_into_tensor(self):
        for dtype in *NUMBERS, torch.bool, torch.float8_e4m3fn:
            out = blank(RANKS * 2, 3, dtype=dtype)
            dist.all_gather_into_tensor(out, mine(2, 3, dtype=dtype))
            same(out.cpu().float(), everyones(2, 3, dtype=dtype).flatten(0, 1).float())

    def test_all_gather_of_unequal_pieces(self):
        pieces = [blank(3 * rank, 2) for rank in EVERY]
        dist.all_gather(pieces, mine(3 * RANK, 2))
        same(pieces, [values(rank, 3 * rank, 2) for rank in EVERY])

    def test_reduce_scatter(self):
        want = everyones(RANKS, 3, dtype=torch.bfloat16).sum(0)[RANK]
        x = mine(RANKS, 3, dtype=want.dtype)
        out, other = blank(2, 3, dtype=want.dtype)
        dist.reduce_scatter_tensor(out, x.flatten())
        dist.reduce_scatter(other, list(x))
        same([out, other], [want, want])
        same(x, values(RANK, RANKS, 3, dtype=want.dtype))

    def test_all_to_all_with_numpy_split_sizes(self):
        rows = np.arange(RANKS * RANKS).reshape(RANKS, RANKS)  # from each rank to each rank
        for dtype in torch.int8, torch.float32, torch.bfloat16:
            sent = [values(r, rows[r].sum(), 2, dtype=dtype) for r in EVERY]
            out = blank(rows[:, RANK].sum(), 2, dtype=dtype)
            dist.all_to_all_single(out, sent[RANK].npu(), rows[:, RANK], rows[RANK])
            same(out, torch.cat([sent[r].split(list(rows[r]))[RANK] for r in EVERY]))

    def test_all_to_all_of_lists(self):
        out = [blank(3) for _ in EVERY]
        dist.all_to_all(out, list(mine(RANKS, 3)))
        same(torch.stack(out), everyones(RANKS, 3)[:, RANK])

    def test_gather_and_scatter(self):
        gathered, out = [blank(4) for _ in EVERY] if RANK == 0 else None, blank(4)
        dist.gather(mine(4), gathered, dst=0)
        dist.scatter(out, gathered and gathered[::-1], src=0)
        same(out, values(RANKS - 1 - RANK, 4))

    def test_send_and_recv(self):
        x = mine(6, dtype=torch.bfloat16)
        if RANK == 0:
            dist.send(x, 1)
        elif RANK == 1:
            dist.recv(x, 0)
            same(x, values(0, 6, dtype=torch.bfloat16))

    def test_a_ring_in_which_every_rank_sends_first(self):
        x, out = mine(2**18), blank(2**18)
        ring = [dist.P2POp(dist.isend, x, NEXT), dist.P2POp(dist.irecv, out, PREVIOUS)]
        for work in dist.batch_isend_irecv(ring):
            work.wait()
        same(out, values(PREVIOUS, 2**18))

    def test_objects(self):
        gathered, told = [None] * RANKS, [f"from {RANK}"]
        dist.all_gather_object(gathered, {"rank": "x" * RANK})
        dist.broadcast_object_list(told, src=1)
        dist.barrier()
        assert gathered == [{"rank": "x" * rank} for rank in EVERY] and told == ["from 1"]

    def test_functional_collectives_eager_and_compiled(self):
        def doubled_sum(x):
            return functional.all_reduce(x, "sum", dist.group.WORLD) * 2

        for function in doubled_sum, torch.compile(doubled_sum, fullgraph=True):
            same(function(mine(4)) + 0, everyones(4).sum(0) * 2)

    def test_sync_batch_norm_is_batch_norm_of_all_the_data(self):
        batches = [values(rank, 2 + rank, 3, 5).requires_grad_() for rank in EVERY]
        alone = torch.nn.BatchNorm1d(3)
        alone.weight.data, alone.bias.data = values(7, 2, 3)
        shared = torch.nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(alone)).npu()
        x = batches[RANK].detach().npu().requires_grad_()
        got, want = shared(x), alone(torch.cat(batches))
        for y in got, want:
            y.sin().sum().backward()
        dist.all_reduce(shared.weight.grad)
        dist.all_reduce(shared.bias.grad)
        torch.testing.assert_close(
            [got, x.grad, shared.weight.grad, shared.bias.grad, shared.state_dict()],
            [
                want.split([len(batch) for batch in batches])[RANK],
                batches[RANK].grad,
                alone.weight.grad,
                alone.bias.grad,
                alone.state_dict(),
            ],
            check_device=False,
        )

    def test_each_shard_of_a_dtensor_draws_other_numbers(self):
        torch.manual_seed(0)
        mesh = dist.init_device_mesh("npu", (RANKS,))
        drawn = [
            dtensor.rand(RANKS, 8, device_mesh=mesh, placements=[dtensor.Shard(0)]) for _ in "12"
        ]
        drawn[1].uniform_()
        assert torch.cat([each.full_tensor() for each in drawn]).unique().numel() == 16 * RANKS

    def test_groups_have_options_and_names(self):
        options = torch_npu._C._distributed_c10d.ProcessGroupHCCL.Options()
        options.hccl_config = {"group_name": "ep", "hccl_buffer_size": 200}
        alone = [dist.new_group([rank], backend="hccl", pg_options=options) for rank in EVERY]
        x = mine(3)
        dist.all_reduce(x, group=alone[RANK])
        same(x, values(RANK, 3))
        backends = (group._get_backend(x.device) for group in (alone[RANK], dist.group.WORLD))
        assert len({backend.get_hccl_comm_name(RANK) for backend in backends}) == 2

    def test_a_graph_holds_collectives_and_runs_them_only_at_a_replay(self):
        x, gathered, graph = mine(4), blank(RANKS, 4), torch.npu.NPUGraph()
        with torch.npu.graph(graph):
            y = x * 2
            dist.all_reduce(y)
            dist.all_gather_into_tensor(gathered, x)
            z = y + gathered[0]
        same(gathered, torch.full((RANKS, 4), 99.0))
        for factor in 1, 3:
            x.copy_(mine(4) * factor)
            graph.replay()
            same(z, factor * (2 * everyones(4).sum(0) + values(0, 4)))

    def test_a_graph_finds_a_collective_inside_an_operator_that_hides_its_write(self):
        def all_reduce(x):
            dist.all_reduce(x)
            return x

        library = torch.library.Library("parallel", "DEF")
        library.define("all_reduce(Tensor x) -> Tensor")
        library.impl("all_reduce", all_reduce, "PrivateUse1")
        x, graph = mine(4), torch.npu.NPUGraph()
        with torch.npu.graph(graph):
            torch.ops.parallel.all_reduce(x)
        graph.replay()
        graph.replay()
        same(x, everyones(4).sum(0) * RANKS)

    def test_bad_operands_are_refused_before_anything_is_sent(self):
        x = mine(4, 4)
        for message, call in {
            "tensor must be contiguous": lambda: dist.all_reduce(x.t()),
            "output_tensor must have": lambda: dist.all_gather_into_tensor(x, x),
            "dtypes|must be Float, got Half": lambda: dist.all_to_all_single(x.half(), x),
            "must share out 4 rows": lambda: dist.all_to_all_single(x, x, None, [9] * RANKS),
            "op must not be BAND": lambda: dist.all_reduce(x.int(), dist.ReduceOp.BAND),
            "src must be given": lambda: dist.recv(x),
            "cpu": lambda: dist.all_reduce(x.cpu()),
        }.items():
            with self.assertRaisesRegex((RuntimeError, TypeError, ValueError), message):
                call()
        same(x, values(RANK, 4, 4))

    def test_a_reduction_that_a_chip_refuses_warns(self):
        x = mine(3, dtype=torch.float64)
        with self.assertWarnsRegex(foothill.SocWarning, "all_reduce: dtype torch.float64"):
            dist.all_reduce(x)
        same(x, everyones(3, dtype=torch.float64).sum(0))


if __name__ == "__main__":
    torch.npu.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("hccl", timeout=timedelta(seconds=60))
    result = unittest.main(exit=False, failfast=True).result
    dist.destroy_process_group()
    raise SystemExit(not result.wasSuccessful())
