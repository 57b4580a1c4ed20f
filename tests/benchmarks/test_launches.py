from benchmarks.absent_gpu import Launches, launches_in

PROGRAM = """HloModule m

%fused.1 (p: f32[]) -> f32[] {
  ROOT %s = f32[] sort(%p)
}

%two.2 (p: f32[]) -> f32[] {
  %a = f32[] fusion(%p), kind=kLoop, calls=%fused.1
  ROOT %b = f32[] custom-call(%a), custom_call_target="__cublas$gemm"
}

%none.3 (p: f32[]) -> f32[] {
  ROOT %a = f32[] bitcast(%p)
}

ENTRY %main.4 (p: f32[]) -> f32[] {
  %a = f32[] while(%p), condition=%none.3, body=%two.2, backend_config={"known_trip_count":{"n":"5"}}
  %b = f32[] while(%a), condition=%none.3, body=%two.2
  ROOT %c = f32[] conditional(%b, %b, %b), branch_computations={%none.3, %two.2}
}
"""


def test_known_loops_are_multiplied_out_and_branches_count_their_longest_side():
    assert launches_in(PROGRAM) == Launches(5 * 2 + 2, [Launches(2, [])])
