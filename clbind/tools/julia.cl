/* Colours each point by how fast z = z * z + c escapes from it. */
kernel void julia(write_only image2d_t picture, float2 c)
{
    int2 pixel = (int2)(get_global_id(0), get_global_id(1));
    float2 size = convert_float2(get_image_dim(picture));
    float2 z = (convert_float2(pixel) - size / 2) * 3.3f / size.x;

    int step = 0;
    for (; step < 400 && dot(z, z) < 64; step++)
        z = (float2)(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;

    float level = step == 400 ? 0 : sqrt(max(step + 1 - log2(log2(dot(z, z))), 0.0f) / 400);
    float3 colour = 0.5f - 0.5f * cos(level * (float3)(5, 8, 13));
    write_imagef(picture, pixel, (float4)(colour, 1));
}
