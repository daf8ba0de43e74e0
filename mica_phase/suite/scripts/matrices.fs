\ Multiplies matrices of integers, and counts the steps of Collatz sequences.
120 constant n
: matrix  create here n n * cells dup allot erase  does> rot n * rot + cells + ;
matrix a  matrix b  matrix c
: fill-in  n 0 do n 0 do  i j * 7 mod j i a !  i j + 5 mod j i b !  loop loop ;
: product ( row column -- x )  0 n 0 do  2 pick i a @  i 3 pick b @  * +  loop nip nip ;
: multiply  n 0 do n 0 do  j i product j i c !  loop loop ;
: steps ( x -- count )  0 swap begin dup 1 > while  dup 1 and if 3 * 1+ else 2/ then  swap 1+ swap repeat drop ;
: all-steps  0 60000 1 do i steps + loop ;
fill-in multiply 3 4 c @ . all-steps . cr bye
