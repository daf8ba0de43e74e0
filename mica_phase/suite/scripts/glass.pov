// Glass and marble balls on a plane.
#version 3.7;
global_settings { assumed_gamma 1 }
camera { location <0, 4, -9> look_at 0 }
light_source { <5, 9, -6> rgb 1 area_light x, z, 2, 2 }
plane { y, -1 pigment { checker rgb 0.2 rgb 0.9 } }
#for (I, 0, 24)
    sphere {
        <mod(I, 5) * 2 - 4, 0, div(I, 5) * 2 - 3>, 0.8
        #if (mod(I, 2)) pigment { marble turbulence 0.8 } #else pigment { rgbf 0.9 } interior { ior 1.5 } #end
        finish { reflection 0.1 phong 0.8 }
    }
#end
