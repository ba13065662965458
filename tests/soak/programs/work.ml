(* The collector walks the stack by return address, at every depth; exceptions cut it short. *)
module Numbers = Map.Make (Int)

type tree = Leaf | Node of tree * tree

let rec tree depth = if depth = 0 then Leaf else Node (tree (depth - 1), tree (depth - 1))
let rec size = function Leaf -> 1 | Node (left, right) -> 1 + size left + size right

exception Bottom of int list

let rec fail depth path =
  if depth = 0 then raise (Bottom path) else 1 + fail (depth - 1) (depth :: path)

let () =
  let kept = List.init 8 (fun _ -> tree 13) in
  Gc.compact ();
  Printf.printf "%d\n" (List.fold_left (fun sum each -> sum + size each) 0 kept);
  let numbers = ref Numbers.empty in
  for i = 1 to 5000 do
    numbers := Numbers.add (i * 7919 mod 5003) (string_of_float (sqrt (float i))) !numbers
  done;
  let text = String.concat "," (List.map snd (Numbers.bindings !numbers)) in
  let copy : string = Marshal.from_string (Marshal.to_string text []) 0 in
  print_endline (Digest.to_hex (Digest.string copy));
  let caught = ref 0 in
  for i = 1 to 500 do
    try ignore (fail (i mod 50) []) with Bottom path -> caught := !caught + List.length path
  done;
  let finalised = ref 0 in
  for i = 1 to 100 do
    Gc.finalise (fun _ -> incr finalised) (ref i)
  done;
  Gc.full_major ();
  let rec depth n =
    if n = 0 then Printexc.raw_backtrace_length (Printexc.get_callstack 100) else 1 + depth (n - 1)
  in
  Printf.printf "%d %d %d\n" !caught !finalised (depth 10)
